import type { Call, Faults, MemoryWorld } from '../../src/testing/memory/index.ts'
import type { ObjectHandle } from '../../src/testing/memory/seams.ts'
import type { Dice } from './dice.ts'

/** What happens between a healthy process and a healthy engine. */
const NETWORK_RATES = {
  request_swallowed: 0.15,
  answer_swallowed: 0.15,
  request_refused: 0.3,
  answer_replaced: 0.15,
  batch_too_large: 1,
  outage: 0.1,
  clock_set: 0.2,
  process_blocked: 0.1,
}

/** With the longest wait for an answer, this is within the time that the engine gives an `at_most_once` step. */
const LONGEST_TROUBLE_MS = 100_000

const MAX_RATES = {
  message_lost: 0.08,
  reply_lost: 0.08,
  overloaded: 0.03,
  message_delayed: 0.3,
  message_repeated: 0.08,
  reset_at_commit: 0.06,
  reset_in_call: 0.04,
  eviction: 0.5,
  alarm_late: 0.3,
  alarm_twice: 0.2,
  alarm_dropped: 0.1,
  document_lag: 1,
  router_crash: 0.05,
  answer_lost: 0.1,
  worker_dies: 0.15,
  worker_stalls: 0.15,
  worker_repeats: 0.2,
  worker_declines: 0.1,
  reset_in_body: 0.15,
  deploy_in_body: 0.05,
  endpoint_down: 0.3,
  reset_at_effect: 0.3,
  body_hangs: 0.05,
  body_crashes: 0.1,
  ...NETWORK_RATES,
}

/** Commits are lost only with a reset, and so have no rate. */
export type Fault = keyof typeof MAX_RATES | 'commits_lost'

export const FAULTS = [...Object.keys(MAX_RATES), 'commits_lost'] as Fault[]

export class InjectedFault extends Error {}

/** Decides when things go wrong. Each seed has its own mix of faults, until `calm` is called. */
export class FaultInjector {
  readonly struck = new Map<Fault, number>()
  firstStrikeMs = Number.POSITIVE_INFINITY
  readonly lostAlarms = new Set<ObjectHandle>()
  readonly #rates = new Map<Fault, number>()
  readonly #dice: Dice
  readonly #world: MemoryWorld
  /** The most that a trip usually adds to the world's distance. With neither, most things share a millisecond. */
  readonly #latencyMs: number
  #troubleEndsMs = Number.POSITIVE_INFINITY

  constructor(dice: Dice, world: MemoryWorld) {
    this.#dice = dice
    this.#world = world
    this.#latencyMs = dice.pick([0, 3, 40])
    const share = dice.pick([0.15, 0.4, 0.8])
    for (const [fault, rate] of Object.entries(MAX_RATES)) {
      if (dice.chance(share)) this.#rates.set(fault as Fault, rate * dice.fraction())
    }
  }

  /** Leaves only the faults that no healthy step may fail or repeat for, and ends them in time for that to hold. */
  keepToNetwork(): void {
    const { clock } = this.#world
    this.#rates.clear()
    for (const [fault, rate] of Object.entries(NETWORK_RATES)) {
      if (this.#dice.chance(0.7)) this.#rates.set(fault as Fault, rate * this.#dice.fraction())
    }
    this.#troubleEndsMs = clock.now() + LONGEST_TROUBLE_MS
    clock.after(LONGEST_TROUBLE_MS, () => this.calm())
  }

  /** For an outage or a blocked process that begins now. */
  lengthOfTrouble(): number {
    return Math.min(this.#dice.between(1, LONGEST_TROUBLE_MS), this.#troubleEndsMs - this.#world.clock.now())
  }

  calm(): void {
    this.#rates.clear()
  }

  strikes(fault: Fault): boolean {
    const strikes = this.#dice.chance(this.#rates.get(fault) ?? 0)
    if (strikes) this.note(fault)
    return strikes
  }

  note(fault: Fault): void {
    this.struck.set(fault, (this.struck.get(fault) ?? 0) + 1)
    this.firstStrikeMs = Math.min(this.firstStrikeMs, this.#world.clock.now())
  }

  /** The time of one trip over the network. */
  travel(): Promise<void> | undefined {
    if (this.strikes('message_delayed')) return this.#world.clock.sleep(this.#dice.duration(20_000))
    return this.#latencyMs > 0 ? this.#world.clock.sleep(this.#dice.between(0, this.#latencyMs)) : undefined
  }

  readonly faults: Required<Faults> = {
    carry: (call, deliver) => this.#carry(call, deliver),
    commit: () => (this.strikes('reset_at_commit') ? this.#dice.pick(['reset_before', 'reset_after']) : undefined),
    lostCommits: (_, unconfirmed) => {
      const lost = this.#dice.pick([unconfirmed, this.#dice.between(0, unconfirmed)])
      if (lost > 0) this.note('commits_lost')
      return lost
    },
    documentLagMs: () => (this.strikes('document_lag') ? this.#dice.duration(90_000) : 0),
    alarm: (object, fire) => {
      const { clock } = this.#world
      if (this.strikes('alarm_twice')) clock.after(this.#dice.duration(5_000), () => void object.runAlarm())
      if (this.strikes('alarm_late')) clock.after(this.#dice.duration(60_000), fire)
      else if (this.strikes('alarm_dropped')) {
        this.lostAlarms.add(object)
        object.dropAlarm()
      } else fire()
    },
  }

  async #carry({ to }: Call, deliver: () => Promise<string>): Promise<string> {
    const { clock } = this.#world
    // The copy may land long after its sender has heard of a failure and moved on.
    if (this.strikes('message_repeated')) clock.after(this.#dice.duration(30_000), () => void deliver().catch(() => {}))
    await this.travel()
    if (this.strikes('message_lost')) throw new InjectedFault('the message was lost')
    if (this.strikes('overloaded'))
      throw Object.assign(new InjectedFault('the object is overloaded'), { overloaded: true })
    if (this.strikes('eviction')) to.evict()
    if (this.strikes('reset_in_call')) clock.after(this.#dice.duration(2_000) - 1, () => to.restart())
    const reply = await deliver()
    await this.travel()
    if (this.strikes('reply_lost')) throw new InjectedFault('the reply was lost')
    return reply
  }
}
