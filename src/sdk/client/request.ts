/** A request's parts, typed by its route. */
import type { Json } from '../../common/json-types.ts'
import {
  type BodyOf,
  fullPath,
  PATH_PARAMETER,
  type ParamsOf,
  type QueryOf,
  ROUTE_TABLE,
  type RouteName,
} from '../../wire/routes.ts'
import { TAG_PARAMETER } from '../../wire/tags.ts'
import { toWire } from '../casing.ts'

/** Where a schema takes any JSON, a caller may pass any value: `jsonText` refuses what JSON cannot hold. */
type Sendable<Value> = Json extends Value
  ? unknown
  : Value extends object
    ? { readonly [Key in keyof Value]: Sendable<Value[Key]> }
    : Value

/** The fields of the API's requests that hold more of our own fields, and that `toWire` therefore goes into. */
type Nested = 'correlation' | 'start' | 'verify'

/** The names of the fields that the schema lacks. The compiler by itself finds them only in a literal. */
type UnknownFields<Given, Schema> = Given extends object
  ? {
      [Key in keyof Given]-?: string extends Key
        ? never
        : Key extends keyof Schema
          ? Key extends Nested
            ? UnknownFields<Given[Key], NonNullable<Schema[Key]>>
            : never
          : Key
    }[keyof Given]
  : never

type Fitting<Given, Schema> = Given &
  Sendable<Schema> &
  NoInfer<[UnknownFields<Given, Schema>] extends [never] ? unknown : { notInSchema: UnknownFields<Given, Schema> }>

/** A part may be left out when it has no required field. */
type Part<Key extends string, Schema, Value> =
  Partial<Schema> extends Schema ? { [_ in Key]?: Value } : { [_ in Key]: Value }

/** `Query` and `Body` are inferred from the call. A body may also be JSON text that is ready. */
export type RequestParts<Name extends RouteName, Query, Body> = Part<'params', ParamsOf<Name>, ParamsOf<Name>> &
  Part<'query', QueryOf<Name>, Fitting<Query, QueryOf<Name>>> &
  Part<'body', BodyOf<Name>, Fitting<Body, BodyOf<Name>> | string>

type SnakeKey<Key> = Key extends `${infer First}${infer Rest}`
  ? `${First extends Lowercase<First> ? First : `_${Lowercase<First>}`}${SnakeKey<Rest>}`
  : Key

/** Options with their own fields in snake_case. */
export type Snake<Options> = Options extends object
  ? { [Key in keyof Options as SnakeKey<Key>]: Key extends Nested ? Snake<Options[Key]> : Options[Key] }
  : Options

/** `toWire` with its result typed, so that the compiler can hold it against a schema. */
export const snakeCased = toWire as <Options extends object>(options: Options) => Snake<Options>

/** The route's path with its ids filled in, each kept to one segment. */
export function pathOf(name: RouteName, params: Record<string, unknown> = {}): string {
  return fullPath(ROUTE_TABLE[name]).replace(PATH_PARAMETER, (_, parameter: string) => {
    const id = params[parameter]
    if (typeof id === 'string' && !/^\.{0,2}$/.test(id)) return encodeURIComponent(id)
    throw new TypeError(`${JSON.stringify(id)} is not an id`)
  })
}

/** The query string, with its `?`. A list is joined with commas, and each tag is a parameter of its own. */
export function searchOf({ tags, ...query }: { tags?: object } = {}): string {
  const search = new URLSearchParams()
  for (const [name, value] of Object.entries(query)) if (value !== undefined) search.set(name, String(value))
  // A tag with no value is left for the engine to refuse, since without it the filter would reach other runs.
  for (const [name, value] of Object.entries(tags ?? {})) search.set(TAG_PARAMETER + name, String(value ?? ''))
  const text = search.toString()
  return text && `?${text}`
}
