import { closest, distance } from 'fastest-levenshtein'

const squash = (name: string): string => name.slice(0, 100).toLowerCase().replace(/[_-]/g, '')

/** The known name that `name` is likely a slip for: a typo, another casing, or a part of it. */
export function nearestName(name: string, known: readonly string[]): string | undefined {
  const typed = squash(name)
  const candidates = known.map(squash)
  const containing = typed.length < 3 ? [] : candidates.filter((candidate) => candidate.includes(typed))
  const best = closest(typed, containing.length > 0 ? containing : candidates)
  if (best === undefined || (containing.length === 0 && distance(typed, best) > Math.ceil(typed.length / 2))) return
  return known[candidates.indexOf(best)]
}

/** A sentence that offers the nearest name, or else the first few of them. */
export function suggest(name: string, known: readonly string[]): string {
  const nearest = nearestName(name, known)
  if (nearest !== undefined) return `Did you mean ${nearest}?`
  return known.length === 0 ? 'Nothing is known here.' : `Known here: ${listOf(known)}.`
}

export function listOf(names: readonly string[]): string {
  const shown = names.slice(0, 20).join(', ')
  return names.length > 20 ? `${shown} and ${names.length - 20} more` : shown
}
