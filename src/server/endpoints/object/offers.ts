/** Which of a project's Queues an endpoint should go to, and when. */
import { FIRST_QUEUE, type Pull, queueOf } from '../../dispatch/client.ts'
import { MOST_DETOURS } from '../../dispatch/fronts.ts'
import { logUnlessRefusal, retryAt, retryDelayMs } from '../../platform/alarms.ts'
import type { Platform } from '../../platform/ports.ts'
import { CODE_TRUSTED_MS } from '../client.ts'
import type { Calls, Ticket } from './calls.ts'

export class Offers {
  readonly #platform: Platform
  readonly #project: string
  readonly #calls: Calls
  /** By shard, in the order of their turns. */
  readonly #dueAt = new Map<number, number>()
  readonly #failingSince = new Map<number, number>()
  /** The Queues that the first one last named. Each has been gone to, or is due, and tells of its own offers after that. */
  #extras: number[] = []
  /** How many pulls in a row have put a newcomer first. */
  #detours = 0

  constructor(platform: Platform, project: string, calls: Calls) {
    this.#platform = platform
    this.#project = project
    this.#calls = calls
  }

  get nextAt(): number {
    return Math.min(...this.#dueAt.values())
  }

  visit(shard: number, inMs = 0): void {
    this.#dueAt.set(shard, Math.min(this.#platform.now() + inMs, this.#dueAt.get(shard) ?? Infinity))
  }

  /** Goes to the first Queue, and from there to every other that is in use. */
  visitAll(): void {
    this.#extras = []
    this.visit(FIRST_QUEUE)
  }

  /** `unserved`: some offer waits for code that the endpoint is not known to have. */
  async pull(request: Omit<Pull, 'underWay'>): Promise<{ tickets: Ticket[]; unserved: boolean }> {
    const answers = await this.#pullDue(request, [])
    // The first Queue may have named others, whose offers may come first.
    answers.push(...(await this.#pullDue(request, answers)))
    const favoured = (index: number, toNewcomer = 0): boolean => index < toNewcomer && this.#detours < MOST_DETOURS
    const ranked = answers.flatMap(({ shard, offers, toNewcomer }) =>
      offers.map((name, index) => ({ shard, name, isFavoured: favoured(index, toNewcomer) })),
    )
    ranked.sort(
      (a, b) => (b.name.priority ?? 0) - (a.name.priority ?? 0) || Number(b.isFavoured) - Number(a.isFavoured),
    )
    const tickets = ranked.slice(0, request.maxCalls).map(({ shard, name }) => ({ shard, name }))
    if (ranked.length > tickets.length) this.#detours = ranked[0]?.isFavoured ? this.#detours + 1 : 0
    const served: number[] = []
    for (const { shard, offers } of answers) {
      const taken = tickets.filter((ticket) => ticket.shard === shard)
      if (taken.length === 0 && offers.length > 0) this.visit(shard)
      else if (taken.length < offers.length || offers.length === request.maxCalls) served.push(shard)
    }
    // These may have more, and go behind the shards that had no turn.
    for (const shard of served) {
      this.#dueAt.delete(shard)
      this.visit(shard)
    }
    return { tickets, unserved: answers.some(({ unserved }) => unserved) }
  }

  #pullDue(request: Omit<Pull, 'underWay'>, done: { shard: number }[]) {
    const now = this.#platform.now()
    const due = [...this.#dueAt].filter(([shard, at]) => at <= now && !done.some((other) => other.shard === shard))
    return Promise.all(due.map(([shard]) => this.#pullFrom(shard, request)))
  }

  async #pullFrom(shard: number, request: Omit<Pull, 'underWay'>) {
    const platform = this.#platform
    this.#dueAt.delete(shard)
    try {
      const queue = queueOf(platform, this.#project, shard)
      const { offers, toNewcomer, retryInMs, unservedAt, extras } = await queue.pull({
        ...request,
        underWay: this.#calls.underWay(shard),
      })
      this.#failingSince.delete(shard)
      for (const extra of extras ?? []) if (!this.#extras.includes(extra)) this.visit(extra)
      this.#extras = extras ?? this.#extras
      if (retryInMs !== undefined) this.visit(shard, retryInMs)
      // The deploy that would serve it may come at any time.
      if (unservedAt !== undefined)
        this.visit(shard, Math.max(retryDelayMs(platform.now() - unservedAt), CODE_TRUSTED_MS))
      return { shard, offers, toNewcomer, unserved: unservedAt !== undefined }
    } catch (error) {
      logUnlessRefusal(platform, error)
      const now = platform.now()
      const since = this.#failingSince.get(shard) ?? now
      this.#failingSince.set(shard, since)
      this.visit(shard, retryAt(since, now) - now)
      return { shard, offers: [], unserved: false }
    }
  }
}
