import { LRUCache } from 'lru-cache'

/** Remembers what `parse` makes of a text: at most `max` texts, with `maxChars` characters between them. */
export function cached<Parsed extends object>(
  parse: (text: string) => Parsed,
  { max = 2_000, maxChars = 500_000 } = {},
): (text: string) => Parsed {
  const cache = new LRUCache<string, Parsed>({ max, maxSize: maxChars, sizeCalculation: (_, text) => text.length + 1 })
  return (text) => {
    let parsed = cache.get(text)
    if (!parsed) {
      parsed = parse(text)
      cache.set(text, parsed)
    }
    return parsed
  }
}
