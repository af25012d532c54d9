import { isWork, type Plan, type Position } from '../../definition/plan.ts'
import { isRendered } from '../../definition/rendered-fields.ts'
import { awaitsSlot, poolOf, waitsOnlyForLimits } from './attempt-rules.ts'
import { Groups } from './groups.ts'
import type { LiveAttempt } from './types/attempts.ts'

/** Pending attempts that the same workers may take on the same terms, oldest first. */
export interface ReadyGroup {
  pool: string
  priority: number
  rateKey: string | undefined
  keys: Set<string>
}

export const levelOf = (pool: string, priority: number): string => `${pool}\n${priority}`

export const requestOf = (workerId: string, requestId: string): string => JSON.stringify([workerId, requestId])

/** Lookups over the live attempts, rebuilt on wake, so that no transition has to walk them all. */
export class AttemptIndex {
  readonly byToken = new Map<string, LiveAttempt>()
  /** The keys of the attempts that workers hold, by the request that leased them. */
  readonly byRequest = new Groups<string>()
  /** By `levelOf`, the groups that no rate limit holds back. */
  readonly offerable = new Groups<ReadyGroup>()
  /** By pool, how many attempts are in those groups. */
  readonly offered = new Map<string, number>()
  /** By pool, the same counts for each priority. */
  readonly offeredByPriority = new Map<string, Map<number, number>>()
  readonly byRateKey = new Groups<ReadyGroup>()
  /** By the id of a `foreach`, how many first steps of its items wait for nothing but a worker, all of one pool and priority. */
  readonly unclaimed = new Map<string, number>()
  readonly uncounted = new Set<string>()
  held = 0
  readonly #plan: Plan
  readonly #groups = new Map<string, ReadyGroup>()
  readonly #heldBack = new Set<string>()

  constructor(plan: Plan) {
    this.#plan = plan
  }

  update(before: LiveAttempt | undefined, after: LiveAttempt | undefined): void {
    if (before) this.#count(before, -1)
    if (after) this.#count(after, 1)
  }

  holdBack(rateKey: string, held: boolean): void {
    if (held === this.#heldBack.has(rateKey)) return
    if (held) this.#heldBack.add(rateKey)
    else this.#heldBack.delete(rateKey)
    for (const group of this.byRateKey.get(rateKey)) {
      this.#offer(group, !held, held ? -group.keys.size : group.keys.size)
    }
  }

  #count(attempt: LiveAttempt, change: 1 | -1): void {
    const { key, lease, status } = attempt
    if (lease && change > 0) this.byToken.set(lease.token, attempt)
    else if (lease) this.byToken.delete(lease.token)
    if (status === 'pending') {
      if (attempt.uncounted) this.uncounted[change > 0 ? 'add' : 'delete'](key)
      if (waitsOnlyForLimits(attempt) && !awaitsSlot(attempt)) this.#countReady(attempt, change)
      return
    }
    this.held += change
    if (lease?.request !== undefined) this.byRequest.toggle(requestOf(lease.owner, lease.request), key, change > 0)
  }

  #countReady(attempt: LiveAttempt, change: 1 | -1): void {
    const pool = poolOf(attempt)
    const rateKey = attempt.rate?.key
    const { priority = 0 } = attempt
    const level = levelOf(pool, priority)
    const name = rateKey === undefined ? level : `${level}\n${attempt.node}\n${rateKey}`
    const group = this.#groups.get(name) ?? { pool, priority, rateKey, keys: new Set<string>() }
    if (change > 0) group.keys.add(attempt.key)
    else group.keys.delete(attempt.key)
    const exists = group.keys.size > 0
    if (exists) this.#groups.set(name, group)
    else this.#groups.delete(name)
    if (rateKey === undefined) this.#countUnclaimed(attempt, change)
    else this.byRateKey.toggle(rateKey, group, exists)
    if (rateKey !== undefined && this.#heldBack.has(rateKey)) return
    this.#offer(group, exists, change)
  }

  #offer(group: ReadyGroup, isOfferable: boolean, change: number): void {
    const { pool, priority } = group
    const byPriority = this.offeredByPriority.get(pool) ?? new Map<number, number>()
    this.offerable.toggle(levelOf(pool, priority), group, isOfferable)
    add(this.offered, pool, change)
    add(byPriority, priority, change)
    if (byPriority.size > 0) this.offeredByPriority.set(pool, byPriority)
    else this.offeredByPriority.delete(pool)
  }

  #countUnclaimed({ node }: LiveAttempt, change: 1 | -1): void {
    for (
      let position = this.#plan.position(node);
      position.parent && !position.isCompensation;
      position = position.parent
    ) {
      const container = position.parent.node
      if (container.kind === 'sequence' && position.order > 0) return
      if (container.kind === 'foreach' && beginsInOneLine(position)) add(this.unclaimed, container.id, change)
    }
  }
}

const oneLine = new WeakMap<Position, boolean>()

/** Otherwise items that wait for one pool would keep later ones from another, and those of a higher priority from theirs. */
function beginsInOneLine(body: Position): boolean {
  const known = oneLine.get(body)
  if (known !== undefined) return known
  const lines = firstLines(body)
  const isOne = new Set(lines.map(String)).size <= 1 && !lines.flat().some(isRendered)
  oneLine.set(body, isOne)
  return isOne
}

/** The pool and the priority of each step that may come first. */
function firstLines(position: Position): unknown[][] {
  const { node, members } = position
  if (isWork(position))
    return [['pool' in node ? node.pool : undefined, 'priority' in node ? node.priority : undefined]]
  return (node.kind === 'sequence' ? members.slice(0, 1) : members).flatMap(firstLines)
}

function add<Name>(counts: Map<Name, number>, name: Name, change: number): void {
  const count = (counts.get(name) ?? 0) + change
  if (count === 0) counts.delete(name)
  else counts.set(name, count)
}
