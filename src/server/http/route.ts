import type answers from '../../../schemas/answers.schema.json'
import type { ErrorBody } from '../../common/errors.ts'
import type { Flaw } from '../../common/parse-json.ts'
import type { ApiKey, KeyScope } from '../../wire/operations.ts'
import type { Caller } from '../platform/caller.ts'
import type { Platform } from '../platform/ports.ts'
import type { Requests } from './requests.ts'

export const API_ROOT = '/v1/api'

/** A key with any one of these scopes, the deployment's admin key alone, or anyone. */
export type Access = readonly KeyScope[] | 'deployment' | 'open'

/**
 * What a route does with a definition, run, pool or key beyond the limits of the caller's key: it `hides` it, as if it did
 * not exist, or `refuses` it with a 403. `unaffected` is for a route that reaches none of them.
 */
export type LimitHandling = 'hides' | 'refuses' | 'unaffected'

type ParameterOf<Path> = Path extends `${string}:${infer Rest}`
  ? Rest extends `${infer Name}/${infer Tail}`
    ? Name | ParameterOf<Tail>
    : Rest
  : never

/** A request that has passed the checks its route declares. */
export interface Call<Parameter extends string = never, Query = unknown, Body = unknown> {
  request: Request
  platform: Platform
  caller: Caller
  /** Missing for the deployment's admin key, and on an open route. */
  key?: ApiKey
  /** The one named in the request, else the key's own, else `default`. */
  project: string
  params: Record<Parameter, string>
  query: Query
  body: Body
  /** Empty unless the route `takesFlaws`. */
  flaws: Flaw[]
  /** For a request that has waited: refuses if its key has been revoked or has expired meanwhile. */
  authorizeAgain(): Promise<unknown>
}

/** Declared once: the router takes its checks from this, and the OpenAPI document its description. */
export interface Route<
  Path extends string = string,
  Query extends keyof Requests = keyof Requests,
  Body extends keyof Requests = keyof Requests,
> {
  /** OpenAPI's operationId. */
  name: string
  method: 'GET' | 'POST' | 'PUT' | 'DELETE'
  path: Path
  /** What `path` is under, if not the API's root. */
  root?: string
  summary: string
  access: Access
  /** A scope that the key needs as well. */
  alsoNeeds?: KeyScope
  /** A route that does not say is closed to keys that are limited to definitions or pools. */
  limits?: LimitHandling
  query?: Query
  body?: Body
  answer: keyof typeof answers.$defs
  /** It also answers as server-sent events. */
  streams?: boolean
  /** How many levels of the body wrap a user's value; the default is 1. */
  envelope?: number
  /** The handler deals with numbers that would change and values nested too deeply. Otherwise they are a 400. */
  takesFlaws?: boolean
  /** Runs before the 413 for a body that is too large to read. */
  onOversize?(call: Pick<Call<ParameterOf<Path>>, 'caller' | 'params'>, refusal: ErrorBody): Promise<unknown>
  /** Answers with a Response, or with a value to send as JSON. */
  handle(call: Call<ParameterOf<Path>, Requests[Query], Requests[Body]>): unknown
}

/** Types a route's handler by the schemas that it names. */
export function route<
  Path extends string,
  Query extends keyof Requests = 'ProjectQuery',
  Body extends keyof Requests = 'EmptyRequest',
>(declaration: Route<Path, Query, Body>): Route {
  return declaration as unknown as Route
}

export const fullPath = ({ root = API_ROOT, path }: Route): string => root + path
