/** Paths and templates as the compiler reads them. What it cannot know is `unknown`, and is never rejected. */
import type { Json } from '../../common/json-types.ts'
import type { Data, Reference } from './guards.ts'
import type { Ended, Unnamed } from './results.ts'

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
                : Value[keyof Value & Unnamed]
            : never

type Walk<Value, Path> = Path extends `${infer Key}.${infer Rest}` ? Walk<Field<Value, Key>, Rest> : Field<Value, Path>

/** False for `string`, and for a pattern such as `s${number}`. */
export type IsLiteral<Text> = Record<never, never> extends Record<Text & string, 1> ? false : true

/** The type at a path; `never` if there is nothing there. */
export type At<Scope, Path> =
  IsLiteral<Path> extends false
    ? unknown
    : [PathsAhead<Scope, Path>] extends [never]
      ? Walk<Scope, Dotted<Path>>
      : InRoundBefore<Dotted<Path>>

type FirstKey<Path extends string> = Path extends `${infer Key}.${string}` ? Key : Path

/** The step that a path reads, if it names one. */
export type StepIdOf<Path> =
  IsLiteral<Path> extends false
    ? never
    : Dotted<Path> extends `steps.${infer Rest}`
      ? Exclude<FirstKey<Rest>, '*'>
      : never

export type StepIdsIn<Scope> = Scope extends { steps: infer Steps } ? keyof Steps : never

/** The paths that name no step so far. */
type PathsUnmatched<Scope, Path> = Path extends string
  ? StepIdOf<Path> extends StepIdsIn<Scope>
    ? never
    : Path
  : never

/** In a loop, such a path may read the round before of a node that is still to be added. */
export type PathsAhead<Scope, Path> = Scope extends { '~inLoop': true } ? PathsUnmatched<Scope, Path> : never

type InRoundBefore<Path> = Path extends `steps.${string}.${infer Rest}`
  ? FirstKey<Rest> extends keyof Ended
    ? Walk<Ended, Rest>
    : unknown
  : unknown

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
    ? StepIdOf<Path> extends StepIdsIn<Scope>
      ? `${Path}: no such field`
      : `${Path}: no earlier step is called ${StepIdOf<Path> & string}`
    : never
  : never

export type Known<Value, Otherwise> = IsOpaque<Value> extends true ? Otherwise : Value

type OperandValue<Scope, Operand, Otherwise> = Operand extends `"${infer Text}"`
  ? Text
  : Operand extends `${infer Value extends number | boolean | null}`
    ? Value
    : Operand extends JsonLiteral
      ? Otherwise
      : [Otherwise, IsAmbiguous<Scope, Operand>] extends [never, true]
        ? never
        : Known<At<Scope, Operand>, Otherwise> | NullInDoubt<Scope, Operand>

/** Whether the path could mean any of several unnamed steps. Its type is then their union, and no input is rejected. */
type IsAmbiguous<Scope, Path> =
  Unnamed<'+'> extends StepIdsIn<Scope> ? ([PathsUnmatched<Scope, Path>] extends [never] ? false : true) : false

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

/** The templates that could render to a `Value`, whatever their paths give. */
export type TemplateOf<Value> =
  IsOpaque<Value> extends true
    ? Data
    :
        | Reference
        | (Value extends string
            ? string
            : Value extends object
              ? { readonly [Key in keyof Value]: TemplateOf<Value[Key]> }
              : Value)
