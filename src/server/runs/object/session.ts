/** A run that is in memory: applies commands to it, commits them, and keeps its alarm and its outbox going. */
import { Refusal } from '../../../common/errors.ts'
import { fireDeadlines, nextDeadline } from '../../../engine/deadlines.ts'
import { settle } from '../../../engine/settle.ts'
import type { RunState } from '../../../engine/state/run-state.ts'
import type { Posted } from '../../../engine/state/types.ts'
import type { Entry, Transition } from '../../../engine/transition.ts'
import type { Host, Platform } from '../../platform/ports.ts'
import { Condition, PARK_MS } from '../../platform/waiting.ts'
import { runErrand } from './deliveries.ts'
import type { RunLog } from './log.ts'
import { Courier } from './outbox.ts'

/** An alarm this late is taken as lost. */
const LOST_ALARM_MS = 60_000

// What a router can wait for: the run's end, a journal entry after `seq`, or any commit after one.
export const END_TOPIC = 'end'
export const journalTopic = (seq: number): string => `journal ${seq}`
export const commitTopic = (commit: number): string => `commit ${commit}`

export interface Manner {
  /** Another object is calling, so the outbox is left to the alarm. */
  guest?: boolean
  onAlarm?: boolean
  /** The caller will send the outbox itself, shortly. */
  quiet?: boolean
  /**
   * A new run that nobody has been told of need not be stored yet. If all that it does is offer a step, its start
   * shares a commit with its first lease; a crash before then fails the start, which the caller repeats.
   */
  tentative?: boolean
  /** Has the last word on what is committed. */
  afterSettle?(tx: Transition): void
}

export class RunSession {
  readonly run: RunState
  readonly log: RunLog
  readonly platform: Platform
  readonly courier: Courier
  readonly condition: Condition
  readonly #host: Host
  /** The alarm's handler sets the next one when it is done; if it is cut short, the platform runs it again. */
  #inAlarm = false
  #retired = false
  /** The journal so far, while the start is tentative. */
  #unstored: Entry[] | undefined

  constructor(run: RunState, log: RunLog, host: Host, platform: Platform) {
    this.run = run
    this.log = log
    this.platform = platform
    this.#host = host
    this.condition = new Condition(platform)
    this.courier = new Courier(run, platform, {
      send: (message) => runErrand(this, message),
      afterAnswer: (delivered, mayPump) => this.#afterAnswer(delivered, mayPump),
    })
  }

  /** One transition: deadlines, the command, all that follows, and one commit if anything changed. */
  apply<Result>(command: (tx: Transition) => Result, manner: Manner = {}): Result {
    if (this.#retired) throw new Refusal('unavailable', 'The run is restarting; try again shortly.')
    try {
      return this.#transition(command, manner)
    } catch (error) {
      this.retire()
      throw error
    }
  }

  /** Its memory may be ahead of its storage, so it must write no more. */
  retire(): void {
    this.#retired = true
  }

  get hasBegun(): boolean {
    return this.log.last > 0 || this.#unstored !== undefined
  }

  get isRetired(): boolean {
    return this.#retired
  }

  #transition<Result>(command: (tx: Transition) => Result, manner: Manner): Result {
    const { run, log, platform } = this
    const tx: Transition = {
      run,
      now: platform.now(),
      commit: log.last + 1,
      parsedBefore: log.parsedBytes,
      entries: this.#unstored ?? [],
      spans: [],
      randomHex: platform.randomHex,
    }
    if (this.hasBegun) fireDeadlines(tx)
    const result = command(tx)
    if (log.tombstone) return result
    settle(tx, log.storedBytes, manner.onAlarm ?? false)
    manner.afterSettle?.(tx)
    this.#unstored = manner.tentative && log.last === 0 && onlyOffers(run) ? tx.entries : undefined
    if (this.#unstored) {
      this.courier.pump()
      return result
    }
    // The alarm also stores what has been delivered, which would otherwise be sent again after the next wake.
    const commits = log.isBehind(tx) || (manner.onAlarm && !run.ended && run.outbox.hasChanges)
    if (commits) {
      this.#host.transact(() => {
        log.append(tx)
        this.#arm(!manner.guest)
      })
    } else this.#arm(!manner.guest)
    if (!manner.guest && !manner.quiet) this.courier.pump()
    if (commits) this.#ringListeners()
    this.condition.changed()
    return result
  }

  /** For the router: the reply waits for what the caller may rely on next, such as a wait being open. */
  async command<Result>(command: (tx: Transition) => Result): Promise<Result> {
    const result = this.apply(command)
    await this.catchUp()
    return result
  }

  /** For other objects. */
  async visit<Result>(command: (tx: Transition) => Result): Promise<Result> {
    const result = this.apply(command, { guest: true })
    if (this.#owesUrgentSummary()) await this.courier.deliverSummary(true)
    return result
  }

  async catchUp(): Promise<void> {
    if (this.#owesUrgentSummary()) await this.courier.deliverSummary(false)
    await this.condition.until(() => !this.courier.isBusy, PARK_MS)
  }

  /** What the alarm does, and the repair sweep in its stead. */
  async wake(): Promise<void> {
    this.#inAlarm = true
    try {
      // The first pass sends what is due, the second tells the Catalog where that left the run, the third stores that.
      for (let pass = 0; pass < 3; pass++) {
        this.apply(() => {}, { onAlarm: true })
        if (pass === 2 || !this.courier.isSending) break
        const limitMs = Math.min(PARK_MS, nextDeadline(this.run) - this.platform.now())
        await this.condition.until(() => !this.courier.isSending || this.courier.hasUnsent, limitMs)
        // What a guest has left goes out from a fresh alarm, whose calls are not charged to that guest.
        if (this.courier.hasUnsent) break
      }
    } finally {
      this.#inAlarm = false
    }
    if (!this.log.tombstone) this.#arm(false)
  }

  hasNews(topic: string): boolean {
    const [kind, seen] = topic.split(' ')
    return this.run.ended || (kind === 'journal' ? this.log.nextSeq - 1 : this.log.last) > Number(seen ?? Infinity)
  }

  #owesUrgentSummary(): boolean {
    const summary = this.run.outbox.get('summary')
    return summary?.type === 'summary' && summary.urgent === true
  }

  #afterAnswer(delivered: Posted | undefined, mayPump: boolean): void {
    if (this.#retired) return
    if (delivered?.type === 'summary' && delivered.erases) {
      this.log.bury()
    }
    this.apply(() => {}, { guest: !mayPump, tentative: !delivered })
    this.condition.changed()
  }

  /** Setting the alarm is billed as a row, so one that is merely early is left to fire. */
  #arm(willPump: boolean): void {
    if (this.#inAlarm) return
    const wakeAt = Math.min(nextDeadline(this.run), this.courier.nextAt(willPump))
    const alarm = this.#host.alarm()
    if (wakeAt === Infinity) {
      if (this.run.ended && alarm !== null) this.#host.setAlarm(null)
      return
    }
    const now = this.platform.now()
    if (alarm === null || alarm < now - LOST_ALARM_MS || (wakeAt < alarm && alarm > now))
      this.#host.setAlarm(Math.max(wakeAt, now))
  }

  #ringListeners(): void {
    for (const listener of this.#host.listeners()) if (this.hasNews(listener.topic)) listener.ring()
  }
}

function onlyOffers({ outbox, offers }: RunState): boolean {
  const summary = outbox.get('summary')
  return offers.size > 0 && summary?.type === 'summary' && summary.lingers === true && outbox.size === offers.size + 1
}
