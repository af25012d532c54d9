/**
 * Finds runs that hold slots and wait for descendants that can never get one, and fails those descendants of one holder.
 * A Gate knows which holders its own line holds up, so the search goes from a line to the Gates of those holders.
 */
import type { HeldAbove } from '../../engine/index.ts'
import { mapInParallel } from '../platform/parallel.ts'
import type { Platform } from '../platform/ports.ts'
import { runOf } from '../runs/client.ts'
import { type Blocked, type GateCalls, gateOf } from './client.ts'

/** These keep a search within an invocation's limit on calls. */
const MOST_GATES = 100
const MOST_CONFIRMED = 200

type Searched = Pick<GateCalls, 'blockedHolders' | 'holdersAmong' | 'waitersUnder'>

/** The holder waits, through that waiter, for a slot of the Gate named `at`. */
type Wait = Blocked & { at: string }

export async function breakDeadlock(platform: Platform, name: string, own: Searched): Promise<'done' | 'unconfirmed'> {
  const gate = (other: string) => (other === name ? own : gateOf(platform, other))
  const maxOf = new Map<string, number>()
  const waits: Wait[] = []
  const names = new Set([name])
  for (const at of names) {
    const { max, blocked } = await gate(at).blockedHolders()
    maxOf.set(at, max)
    for (const wait of blocked) {
      if (names.size < MOST_GATES) names.add(wait.holder.gate)
      waits.push({ ...wait, at })
    }
  }
  const suspected = hopeless(waits, maxOf, name)
  const holding = await mapInParallel([...new Set(suspected.map(({ holder }) => holder.gate))], async (at) =>
    gate(at).holdersAmong(suspected.flatMap(({ holder }) => (holder.gate === at ? [holder.runId] : []))),
  )
  const holders = new Set(holding.flat())
  const stuck = hopeless(
    suspected.filter(({ holder }) => holders.has(holder.runId)),
    maxOf,
    name,
  )
  // Every Gate that finds this deadlock picks the same holder, so only one is given up.
  const [youngest] = stuck.sort((a, b) => byYouth(a.holder, b.holder))
  if (!youngest) return 'done'
  // What the Gates said may be out of date. Or a run is set aside, and no Gate will hear when it goes on.
  const confirmed = await mapInParallel(stuck.slice(0, MOST_CONFIRMED), (wait) => stillHolds(platform, wait))
  if (!confirmed.every(Boolean)) return 'unconfirmed'
  const { holder, at } = youngest
  await mapInParallel(await gate(at).waitersUnder(holder), (runId) => runOf(platform, runId).deadlocked({ holder }))
  return 'done'
}

const byYouth = (a: HeldAbove, b: HeldAbove): number =>
  b.createdAt - a.createdAt || b.depth - a.depth || a.runId.localeCompare(b.runId)

/** The waits that keep the Gate named `name` from ever having a free slot. None if it may have one. */
function hopeless(waits: Wait[], maxOf: Map<string, number>, name: string): Wait[] {
  const blockedOf = new Map<string, Set<string>>()
  for (const { holder } of waits)
    blockedOf.set(holder.gate, (blockedOf.get(holder.gate) ?? new Set()).add(holder.runId))
  const isFull = (gate: string): boolean => (blockedOf.get(gate)?.size ?? 0) >= (maxOf.get(gate) ?? Infinity)
  const left = waits.filter(({ at }) => isFull(at))
  if (left.length < waits.length) return hopeless(left, maxOf, name)
  const awaited = new Set(isFull(name) ? [name] : [])
  for (const gate of awaited) for (const { holder, at } of waits) if (holder.gate === gate) awaited.add(at)
  return waits.filter(({ holder }) => awaited.has(holder.gate))
}

async function stillHolds(platform: Platform, { holder, waiter }: Wait): Promise<boolean> {
  const [above, below] = await Promise.all([
    runOf(platform, holder.runId).slotState(),
    runOf(platform, waiter).slotState(),
  ])
  return above.awaitsChildren && below.waitsAt !== undefined && below.waitsAt.request === undefined
}
