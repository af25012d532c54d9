/**
 * The order of those who wait for a slot. It is that of their rows, `<rank>/~<definition>/~<fairness key>/<ticket>`:
 * ranks are strict, and the names at each level take turns. So whoever is next is a few seeks away, however many wait.
 */
import { inTurns } from '../dispatch/lane.ts'
import type { Table } from '../platform/ports.ts'
import { under, walk } from '../platform/rows.ts'

type Row = [key: string, text: string]

/** By the prefix of a level, the name that had its last turn, oldest first. Rows with no name go by the empty one. */
export type LastTurns = Record<string, string>

export const ALL_LANES = 'line'
/** Of priority 0 with no name: all that format 1 has. */
export const PLAIN_LANE = `${ALL_LANES}/`
/** It sorts after the digits of a ticket. */
const NAME_MARK = '~'
const MOST_LEVELS_REMEMBERED = 256

/** The prefix of a waiter's row. `goesFirst` puts it ahead of others of its priority. */
export function laneOf(priority: number, goesFirst: boolean, names: (string | undefined)[]): string {
  const behind = -2 * priority - Number(goesFirst)
  // The three marks sort as `+`, `/`, `_`.
  const rank = behind === 0 ? PLAIN_LANE : `${ALL_LANES}${behind < 0 ? '+' : '_'}${500 + behind}/`
  return rank + names.map((name) => (name ? `${NAME_MARK}${name}/` : '')).join('')
}

export function afterTurn(turns: LastTurns, lane: string): LastTurns {
  const parts = lane.split('/')
  const levels = parts.slice(1).map((name, depth) => [`${parts.slice(0, depth + 1).join('/')}/`, name] as const)
  const others = Object.entries(turns).filter(([prefix]) => !lane.startsWith(prefix))
  return Object.fromEntries([...others, ...levels.filter(([, name]) => name)].slice(-MOST_LEVELS_REMEMBERED))
}

/** The rows of all who wait, in the order in which they would be served. Each is read only when it is reached. */
export function* inOrder(table: Table<string>, turns: LastTurns): Generator<Row, undefined> {
  for (const rank of prefixesIn(table, '', under(ALL_LANES))) yield* level(table, turns, rank)
}

function level(table: Table<string>, turns: LastTurns, prefix: string): Generator<Row, undefined> {
  const firstName = prefix + NAME_MARK
  const last = turns[prefix]
  const afterLast = last ? under(`${prefix}${last}/`).to : firstName
  function* named(from: string, to: string): Generator<Iterator<Row>> {
    for (const inner of prefixesIn(table, prefix, { from, to })) yield level(table, turns, inner)
  }
  function* onceRound(): Generator<Iterator<Row>> {
    yield* named(afterLast, under(prefix).to)
    yield walk(table, { from: prefix, to: firstName }, 1)
    if (last) yield* named(firstName, afterLast)
  }
  return inTurns(onceRound())
}

/** The prefixes in that range that have one part more than `outer`. */
function* prefixesIn(table: Table<string>, outer: string, range: { from: string; to: string }): Generator<string> {
  for (let { from } = range; ; ) {
    const [key] = table.scan({ from, to: range.to, limit: 1 })[0] ?? []
    if (key === undefined) return
    const prefix = key.slice(0, key.indexOf('/', outer.length) + 1)
    yield prefix
    from = under(prefix).to
  }
}
