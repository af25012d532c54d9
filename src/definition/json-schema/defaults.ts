import { type FieldPath, refusalAt } from '../../common/field-path.ts'
import { isObject, jsonBytes, setMember } from '../../common/json.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'
import { Evaluation, MAX_DEPTH, type Targets } from './evaluate.ts'
import { entriesAt, listAt, rulesOfItems, rulesOfKey } from './members.ts'

const MAX_PASSES = 8

/**
 * Gives the value with the schema's defaults in place of its missing members, or the value itself if it lacks none.
 * A default can bring another part of the schema to bear, so this repeats until nothing is left for a later call to add.
 */
export function withDefaults(schema: JsonObject, value: Json, place: FieldPath, targets: Targets): Json {
  let current = value
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const filled = new Filling(current, place, targets).fill(schema, current)
    if (filled === current) return current
    current = filled
  }
  throw refusalAt(place, `still gains defaults after ${MAX_PASSES} passes, which is the limit. Simplify the schema`)
}

/** One pass. It copies only what it changes, and its work is charged to the budget of an `Evaluation`. */
class Filling {
  private readonly evaluation: Evaluation
  private readonly place: FieldPath
  private readonly targets: Targets
  private readonly defaultsOfSchema = new Map<JsonObject, [string, Json][]>()
  private readonly remembered = new Map<Json | undefined, Map<Json, Json>>()
  private depth = 0

  constructor(whole: Json, place: FieldPath, targets: Targets) {
    this.evaluation = new Evaluation(whole, place, targets)
    this.place = place
    this.targets = targets
  }

  fill(schema: Json | undefined, value: Json): Json {
    if (!isObject(schema) || typeof value !== 'object' || value === null) return value
    this.evaluation.spend(1)
    if (++this.depth > MAX_DEPTH) {
      throw refusalAt(this.place, `takes its defaults more than ${MAX_DEPTH} schemas deep, which is the limit`)
    }
    let filled: Json = Array.isArray(value) ? this.fillArray(schema, value) : this.fillObject(schema, value)
    if (schema.$ref !== undefined) filled = this.viaReference(schema, filled)
    for (const part of listAt(schema.allOf)) filled = this.fill(part, filled)
    if (schema.anyOf) filled = this.fillChosen('anyOf', schema, filled)
    if (schema.oneOf) filled = this.fillChosen('oneOf', schema, filled)
    if (schema.if !== undefined) filled = this.fill(this.passes(schema.if, filled) ? schema.then : schema.else, filled)
    for (const [key, need] of [...entriesAt(schema.dependentSchemas), ...entriesAt(schema.dependencies)]) {
      this.evaluation.spend(1)
      if (isObject(filled) && Object.hasOwn(filled, key)) filled = this.fill(need, filled)
    }
    this.depth--
    return filled
  }

  private passes(schema: Json, value: Json): boolean {
    return this.evaluation.firstFault(schema, value) === undefined
  }

  /** Only references can reach one value by ever more routes. */
  private viaReference(schema: JsonObject, value: Json): Json {
    const target = this.targets.get(schema)
    const answers = this.remembered.get(target) ?? new Map<Json, Json>()
    this.remembered.set(target, answers)
    const filled = answers.get(value) ?? this.fill(target, value)
    answers.set(value, filled)
    return filled
  }

  private copyOf(fallback: Json): Json {
    this.evaluation.spend(jsonBytes(fallback) / 8)
    return typeof fallback === 'object' ? JSON.parse(JSON.stringify(fallback)) : fallback
  }

  private defaultsOf(schema: JsonObject): [string, Json][] {
    const defaults =
      this.defaultsOfSchema.get(schema) ??
      entriesAt(schema.properties).flatMap(([key, rule]): [string, Json][] => {
        const fallback = this.evaluation.defaultOf(rule)
        return fallback === undefined ? [] : [[key, fallback]]
      })
    this.defaultsOfSchema.set(schema, defaults)
    return defaults
  }

  private fillObject(schema: JsonObject, value: JsonObject): JsonObject {
    let filled = value
    const set = (key: string, member: Json): void => {
      if (filled === value) filled = { ...value }
      setMember(filled, key, member)
    }
    const defaults = this.defaultsOf(schema)
    for (const [key, fallback] of defaults) if (!Object.hasOwn(value, key)) set(key, this.copyOf(fallback))
    const members = Object.entries(filled)
    this.evaluation.spend((defaults.length + members.length) / 4)
    for (const [key, member] of members) {
      if (typeof member !== 'object') continue
      const rules = rulesOfKey(schema, key, this.evaluation.spend)
      let inner: Json = member
      for (const rule of rules.length > 0 ? rules : [schema.additionalProperties]) inner = this.fill(rule, inner)
      if (inner !== member) set(key, inner)
    }
    return filled
  }

  private fillArray(schema: JsonObject, value: Json[]): Json[] {
    const [tuple, rest] = rulesOfItems(schema)
    if (tuple.length === 0 && rest === undefined) return value
    this.evaluation.spend(value.length / 4)
    const items = value.map((item, index) => this.fill(tuple[index] ?? rest, item))
    while (items.length < tuple.length) {
      const rule = tuple[items.length]
      const fallback = this.evaluation.defaultOf(rule)
      if (fallback === undefined) break
      items.push(this.fill(rule, this.copyOf(fallback)))
    }
    return items.every((item, index) => item === value[index]) ? value : items
  }

  /** Of the forms that the value fits, the first that names most of its fields supplies the defaults. */
  private fillChosen(keyword: 'anyOf' | 'oneOf', schema: JsonObject, value: Json): Json {
    const forms = listAt(schema[keyword])
    let fitting = forms.filter((form) => this.passes(form, value))
    // A form may require a field that it also has a default for.
    if (fitting.length === 0) fitting = forms.filter((form) => this.passes(form, this.fill(form, value)))
    if (fitting.length <= 1) return this.fill(fitting[0], value)
    // A default must not settle which form was meant.
    if (keyword === 'oneOf') return value
    const keys = isObject(value) ? Object.keys(value) : []
    const counts = fitting.map((form) => keys.filter((key) => this.names(form, key)).length)
    return this.fill(fitting[counts.indexOf(counts.reduce((most, count) => Math.max(most, count)))], value)
  }

  private names(schema: Json | undefined, key: string): boolean {
    this.evaluation.spend(1)
    if (!isObject(schema)) return false
    if (isObject(schema.properties) && Object.hasOwn(schema.properties, key)) return true
    return this.evaluation.partsOf(schema).some((part) => this.names(part, key))
  }
}
