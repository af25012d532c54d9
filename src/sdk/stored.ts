import type { Json } from '../common/json-types.ts'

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
