/** Unquoted text that reads as a number, a boolean or null, and would not be written back the same. */
import { clip } from '../../common/json.ts'

const inFull = new Intl.NumberFormat('en-US', { useGrouping: false, maximumSignificantDigits: 21 })

function spellingsOf(value: unknown): string[] {
  if (typeof value === 'number') return Number.isFinite(value) ? [inFull.format(value || 0), String(value)] : []
  return typeof value === 'boolean' || value === null ? [String(value)] : []
}

/** Says how `source` changes when it is read as `value`, and the fix. Gives nothing if it does not change. */
export function changeOf(source: string, value: unknown, quoted = `"${source}"`): string | undefined {
  if (typeof value === 'string') return undefined
  const spellings = spellingsOf(value)
  if (spellings.includes(source)) return undefined
  const read = spellings.find((spelling) => spelling.length <= 24) ?? spellings.at(-1)
  const quote = `Put it in quotes to keep it as text, ${clip(quoted, 44)}`
  if (read === undefined) return `JSON cannot hold what ${clip(source, 40)} would be read as. ${quote}.`
  return `${clip(source, 40)} would be read as ${read}. ${quote}, or write ${read} if you mean that.`
}
