/** Paths and templates as the compiler reads them. What it cannot know is `unknown`, and is never rejected. */
import type { Json } from '../../common/json-types.ts'

type Trim<Text> = Text extends ` ${infer Rest}` | `${infer Rest} ` ? Trim<Rest> : Text

/** `a[0].b` as `a.0.b`. From a quoted key on, a path is not followed. */
type Dotted<Path> = Path extends `${infer Head}["${string}`
  ? Dotted<`${Head}.*`>
  : Path extends `${infer Head}[${infer Index}]${infer Rest}`
    ? Dotted<`${Head}.${Index}${Rest}`>
    : Path

type IsOpaque<Value> = unknown extends Value ? true : [Json] extends [Value] ? true : false

type Length<Key> = Key extends 'length' ? number : never

type Field<Value, Key> =
  IsOpaque<Value> extends true
    ? unknown
    : Key extends '*'
      ? unknown
      : Value extends readonly (infer Element)[]
        ? Key extends `${number}`
          ? Element
          : Length<Key>
        : Value extends string
          ? Length<Key>
          : Value extends object
            ? Key extends keyof Value
              ? Exclude<Value[Key], undefined>
              : Key extends `${infer Index extends keyof Value & number}`
                ? Value[Index]
                : never
            : never

type Walk<Value, Path> = Path extends `${infer Key}.${infer Rest}` ? Walk<Field<Value, Key>, Rest> : Field<Value, Path>

/** False for `string`, and for a pattern such as `s${number}`. */
type IsLiteral<Text> = Record<never, never> extends Record<Text & string, 1> ? false : true

/** The type at a path; `never` if there is nothing there. */
export type At<Scope, Path> = IsLiteral<Path> extends true ? Walk<Scope, Dotted<Path>> : unknown

type Operands<Expression> = Expression extends `${infer First}??${infer Rest}`
  ? First extends `${string}"${string}`
    ? Trim<First>
    : Trim<First> | Operands<Rest>
  : Trim<Expression>

type JsonLiteral = `"${string}` | `{${string}` | `[${string}` | `${number}` | 'true' | 'false' | 'null'

type Expressions<Text, Found = never> = Text extends `${string}\${${infer Expression}}${infer Rest}`
  ? Expressions<Rest, Found | Expression>
  : Found

/** Every path that a template refers to. */
export type TemplatePaths<Template> =
  IsOpaque<Template> extends true
    ? never
    : Template extends string
      ? Exclude<Operands<Expressions<Template>>, JsonLiteral>
      : Template extends readonly (infer Element)[]
        ? TemplatePaths<Element>
        : Template extends object
          ? string extends keyof Template
            ? never
            : { [Key in keyof Template]-?: TemplatePaths<Template[Key]> }[keyof Template]
          : never

/** Every path that a guard reads. A guard typed only as `Condition` has none that are known. */
export type GuardPaths<Guard> = [{ path: string; op: 'eq' } | { all: [] }] extends [Guard]
  ? never
  : Guard extends { path: infer Path }
    ? Path | (Guard extends { value: infer Value extends string } ? TemplatePaths<Value> : never)
    : Guard extends { all: readonly (infer Part)[] } | { any: readonly (infer Part)[] } | { not: infer Part }
      ? GuardPaths<Part>
      : never

/** A sentence for each of the paths that leads nowhere. */
export type BadPaths<Scope, Path> = Path extends string
  ? [At<Scope, Path>] extends [never]
    ? Dotted<Path> extends `steps.${infer Id}.${string}` | `steps.${infer Id}`
      ? [At<Scope, `steps.${FirstKey<Id>}`>] extends [never]
        ? `${Path}: no earlier step is called ${FirstKey<Id>}`
        : `${Path}: no such field`
      : `${Path}: no such field`
    : never
  : never

type FirstKey<Path extends string> = Path extends `${infer Key}.${string}` ? Key : Path

export type Known<Value, Otherwise> = IsOpaque<Value> extends true ? Otherwise : Value

type OperandValue<Scope, Operand, Otherwise> = Operand extends `"${infer Text}"`
  ? Text
  : Operand extends `${infer Value extends number | boolean | null}`
    ? Value
    : Operand extends JsonLiteral
      ? Otherwise
      : Known<At<Scope, Operand>, Otherwise> | NullInDoubt<Scope, Operand>

type NullInDoubt<Scope, Path> = Scope extends { '~inDoubt': infer Id extends string }
  ? Path extends `steps.${Id}.output${string}`
    ? null
    : never
  : never

type ExpressionValue<Scope, Expression, Otherwise> = Expression extends `${infer First}??${infer Rest}`
  ? Exclude<OperandValue<Scope, Trim<First>, Otherwise>, null> | ExpressionValue<Scope, Rest, Otherwise>
  : OperandValue<Scope, Trim<Expression>, Otherwise>

type RenderedText<Scope, Text, Otherwise> = Text extends `\${${infer Expression}}`
  ? Expression extends `${string}}${infer Rest}`
    ? Rest extends `${string}\${${string}`
      ? string
      : Otherwise
    : ExpressionValue<Scope, Expression, Otherwise>
  : Text extends `${string}\${${string}`
    ? string
    : string extends Text
      ? Otherwise
      : Text

/** What a template renders to, with `Otherwise` wherever that cannot be known. */
export type Rendered<Scope, Template, Otherwise = unknown> =
  IsOpaque<Template> extends true
    ? Otherwise
    : Template extends string
      ? RenderedText<Scope, Template, Otherwise>
      : Template extends object
        ? { -readonly [Key in keyof Template]: Rendered<Scope, Template[Key], Otherwise> }
        : Template

/** What a body's return value is after a trip through JSON. */
export type Stored<Value> = [Value] extends [never] ? unknown : unknown extends Value ? unknown : AsJson<Value>

type AsJson<Value> = Value extends Json
  ? Value
  : Value extends { toJSON(): infer Replacement }
    ? Replacement
    : Value extends readonly (infer Element)[]
      ? Stored<Element>[]
      : Value extends object
        ? { [Key in keyof Value]: Stored<Exclude<Value[Key], undefined>> }
        : null
