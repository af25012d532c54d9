type CamelKey<Key> = Key extends `${infer Head}_${infer Rest}` ? `${Head}${Capitalize<CamelKey<Rest>>}` : Key

/** A wire type with its own fields in camelCase. */
export type Camel<Wire> = { [Key in keyof Wire as CamelKey<Key>]: Wire[Key] }

/** Fields that hold more of our own fields. Every other value is the user's data, and is never re-cased. */
const NESTED_OPTIONS = new Set(['retry', 'rate', 'limits', 'budget', 'debounce', 'correlation', 'start', 'verify'])

/** Spells options as the wire does, leaving out those that are `undefined`. */
export function toWire(options: object): Record<string, unknown> {
  const wire: Record<string, unknown> = {}
  for (const [key, value] of Object.entries(options)) {
    if (value === undefined) continue
    const nested = NESTED_OPTIONS.has(key) && typeof value === 'object' && value !== null
    wire[key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)] = nested ? toWire(value) : value
  }
  return wire
}
