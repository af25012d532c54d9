/** What a Queue remembers of claims, in memory only. */
import { LRUCache } from 'lru-cache'
import type { Claim, Taken, Ticket } from './client.ts'
import type { HeldClaims } from './held-claims.ts'

export class RecentClaims {
  readonly #held: HeldClaims
  /** What recent requests were given, so that a repeat gets the same. */
  readonly #requests = new LRUCache<string, { since: number; tickets: Ticket[] }>({
    maxSize: 20_000,
    sizeCalculation: ({ tickets }) => tickets.length + 1,
  })
  /** When each worker last withdrew its claims. */
  readonly #withdrawals = new LRUCache<string, number>({ maxSize: 1_000, sizeCalculation: () => 1 })

  constructor(held: HeldClaims) {
    this.#held = held
  }

  remember(claim: Claim, tickets: Ticket[]): void {
    const key = requestKey(claim)
    if (key) this.#requests.set(key, { since: claim.since, tickets })
  }

  noteWithdrawal(workerId: string, at: number): void {
    this.#withdrawals.set(workerId, at)
  }

  withdrawnAt(workerId: string): number {
    return this.#withdrawals.get(workerId) ?? -Infinity
  }

  /** The answer to a claim that was withdrawn, or that repeats a request. */
  answerTo(claim: Claim): Taken | undefined {
    const withdrawnAt = this.withdrawnAt(claim.workerId)
    if (claim.since < withdrawnAt || (claim.again && claim.since === withdrawnAt))
      return { tickets: [], withdrawn: true }
    const key = requestKey(claim)
    if (!key) return undefined
    const earlier = this.#requests.get(key)
    // A worker repeats a request because it gave up on the first, which must then take nothing more.
    if (earlier && earlier.since > claim.since) return { tickets: [], withdrawn: true }
    if (earlier && !claim.again) this.#held.withdraw((held) => requestKey(held) === key)
    const tickets = earlier?.tickets ?? []
    this.remember(claim, tickets)
    return tickets.length > 0 && !claim.again ? { tickets, repeat: true } : undefined
  }
}

function requestKey({ workerId, requestId }: Claim): string | undefined {
  return requestId === undefined ? undefined : JSON.stringify([workerId, requestId])
}
