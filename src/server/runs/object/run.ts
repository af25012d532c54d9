/** The object that is the only authority on one run. Its methods say who may call; the engine says what happens. */
import { Refusal } from '../../../common/errors.ts'
import { receiveTally, type Tally, type TallyAnswer } from '../../../engine/ceilings.ts'
import { type ChildEnd, childEnded } from '../../../engine/constructs/subworkflow.ts'
import { admit, type Steering, setPaused, steer, stopRun } from '../../../engine/controls.ts'
import { beginErasure, listAsUnfinished, treeHasEnded } from '../../../engine/erasure.ts'
import { type Delivery, receiveEvent } from '../../../engine/events.ts'
import { handOver, type RetryReview, reviewRetry } from '../../../engine/retry/export.ts'
import type { HandoverPage } from '../../../engine/retry/import.ts'
import {
  mayWaitFor,
  reachOf,
  receiveSignal,
  type SignalAnswer,
  type SignalCommand,
  type SignalReach,
} from '../../../engine/signals.ts'
import { beginRun, checkRepeat, createRun, type Start } from '../../../engine/start.ts'
import type { Period, RetryOptions } from '../../../engine/state/types.ts'
import { post, type Transition } from '../../../engine/transition.ts'
import { summarize, viewRun } from '../../../engine/views/run.ts'
import type { JournalPage, RunDetail, Run as RunView, Trace } from '../../../wire/runs.ts'
import type { Scoped } from '../../platform/caller.ts'
import type { Host, Platform, PlatformObject } from '../../platform/ports.ts'
import { PARK_MS } from '../../platform/waiting.ts'
import { noSuchRun } from '../client.ts'
import { type DetailQuery, type JournalQuery, readDetail, readEntries, readTrace } from './history.ts'
import { type Exchange, type Exchanged, exchange } from './leasing.ts'
import { RunLog } from './log.ts'
import { journalTopic, RunSession } from './session.ts'

/** A run that ends within this while its starter waits costs one Catalog row in place of four. */
const UNLISTED_MS = 700
const ALARM_FAULT_MS = 30_000

export class Run implements PlatformObject {
  readonly #host: Host
  readonly #platform: Platform
  #log: RunLog
  #session: RunSession | undefined
  #loaded = false

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
    this.#log = new RunLog(host, platform)
  }

  // Called by the router.

  async start({ start, waitMs, ...scoped }: Scoped & { start: Start; waitMs: number }): Promise<RunView> {
    const taken = this.#find()
    if (taken && !isInScope(taken, scoped)) {
      throw new Refusal('conflict', 'This idempotency_key is taken.', { field: 'idempotency_key' })
    }
    // An erasure by subject must find the run at once, so one with a subject is listed at once.
    const lingers = waitMs > 0 && start.correlation.user_id === undefined
    const { session, begin } = this.#create(start)
    const afterSettle = (tx: Transition): void => post(tx, 'summary', { type: 'summary', lingers: !tx.run.ended })
    session.apply(begin, lingers && !session.hasBegun ? { afterSettle, tentative: true } : {})
    await session.condition.until(() => session.run.ended, Math.min(waitMs, UNLISTED_MS))
    if (session.log.last === 0) session.apply(() => {})
    try {
      if (!session.run.ended) await session.courier.deliverSummary(false)
      if (!session.run.ended || !lingers) await session.catchUp()
    } catch (error) {
      // The run exists and will keep trying the Catalog. A caller with no key who tried again would start a second.
      if (start.idempotencyKey !== undefined || start.retry) throw error
    }
    return viewRun(session.run)
  }

  exchange(request: Scoped & Exchange): Promise<Exchanged> {
    return exchange(this.#own(request), request)
  }

  detail(query: Scoped & DetailQuery): RunDetail {
    const { log, run } = this.#read(query)
    const detail = readDetail(log, run, query)
    run.forget()
    return detail
  }

  summary(scoped: Scoped): RunView {
    return summarize(this.#read(scoped).run)
  }

  async result({ waitMs, ...scoped }: Scoped & { waitMs: number }): Promise<RunView> {
    const { run, condition } = this.#read(scoped)
    await condition.until(() => run.ended, this.#parkMs(waitMs))
    return viewRun(run)
  }

  async journal(query: Scoped & JournalQuery & { waitMs: number }): Promise<JournalPage & { ended: boolean }> {
    const session = this.#read(query)
    await session.condition.until(() => session.hasNews(journalTopic(query.after)), this.#parkMs(query.waitMs))
    const { log, run } = this.#own(query)
    return { ...readEntries(log, run, query), ended: run.ended }
  }

  trace(query: Scoped & { cursor?: string }): Trace {
    const { log, run } = this.#read(query)
    return readTrace(log, run, query.cursor)
  }

  async cancel({ compensate, ...scoped }: Scoped & { compensate: boolean }): Promise<RunView> {
    const session = this.#own(scoped)
    if (!session.run.ended) await session.command((tx) => stopRun(tx, compensate ? 'cancel' : 'abandon'))
    return viewRun(session.run)
  }

  /** With no `paused`, only sends what it owes its children. Either way it names them, for the router to go on. */
  async pause({ paused, ...scoped }: Scoped & { paused?: boolean }): Promise<{ run: RunView; children: string[] }> {
    const session = this.#own(scoped)
    await session.command((tx) => paused === undefined || setPaused(tx, paused))
    return { run: viewRun(session.run), children: [...session.run.children.values()].map(({ runId }) => runId) }
  }

  async signal(signal: Scoped & SignalCommand): Promise<SignalAnswer> {
    const session = this.#own(signal)
    const answer = await session.command((tx) => receiveSignal(tx, signal))
    if (answer instanceof Refusal) throw answer
    // Until the child has it, the child's wait could still time out.
    if (session.run.outbox.get(`signal:${('id' in answer && answer.id) || signal.id}`)) {
      throw new Refusal('unavailable', 'The signal is stored but has not yet reached the child run; send it again.')
    }
    const cameBack = 'outcome' in answer && answer.outcome === 'delivered' && session.run.signals.get(signal.id)
    return cameBack ? { outcome: 'parked' } : answer
  }

  signalAnswered({ digest }: { digest: string }): void {
    this.#find()?.apply((tx) => tx.run.unanswered.delete(digest))
  }

  /** A child whose start is still on its way may wait for anything that its parent says it may. */
  reach({ event }: { event: string }): SignalReach {
    const session = this.#find()
    return session ? reachOf(session.run, event) : { later: !this.#log.tombstone, children: [] }
  }

  /** `relayed`: the Mailbox itself is calling. */
  async deliver({ relayed, ...delivery }: Delivery & { relayed?: boolean }): Promise<'taken' | 'refused'> {
    const take = (tx: Transition): 'taken' | 'refused' => receiveEvent(tx, delivery)
    return (relayed ? this.#find()?.visit(take) : this.#find()?.command(take)) ?? 'refused'
  }

  reviewRetry({ options, ...scoped }: Scoped & { options: RetryOptions }): { run: RunView; review: RetryReview } {
    const { run } = this.#own(scoped)
    return { run: viewRun(run), review: reviewRetry(run, options) }
  }

  /** An erasure that outlasts this request finishes by itself. */
  async erase({
    subject,
    ...scoped
  }: Scoped & { subject?: boolean }): Promise<{ root: string } | { runs: number } | 'in_flight'> {
    const session = this.#find()
    if (!session || !isInScope(session, scoped)) throw noSuchRun(this.#host.name)
    const { run, log, condition } = session
    if (run.spec.parent) return { root: run.spec.root.id }
    // The runs under one that has just been cancelled take a moment to follow.
    if (run.ended) await condition.until(() => treeHasEnded(run), PARK_MS)
    if (!treeHasEnded(run)) return 'in_flight'
    session.apply((tx) => beginErasure(tx, { subject }))
    await condition.until(() => log.tombstone !== undefined, 20 * PARK_MS)
    if (!log.tombstone) {
      session.apply(listAsUnfinished)
      await session.courier.deliverSummary(false)
    }
    return { runs: run.head.descendants + 1 }
  }

  /** For the sweep. False if there is no such run. */
  async repair(): Promise<boolean> {
    const session = this.#find()
    session?.apply((tx) => tx.run.outbox.get('summary') ?? post(tx, 'summary', { type: 'summary' }), { onAlarm: true })
    await session?.wake()
    return session !== undefined
  }

  // Called by other objects. These commit and return; what follows is sent from the alarm.

  async startChild(start: Start): Promise<void> {
    if (!this.#find() && this.#log.tombstone) return
    const { session, begin } = this.#create(start)
    await session.visit(begin)
  }

  /** A stop that overtakes the start leaves a tombstone, so that the run never begins. */
  async steer({ unlessBorn, ...steering }: Steering & { unlessBorn?: boolean }): Promise<'born' | 'unborn'> {
    const session = this.#find()
    await session?.visit((tx) => steer(tx, steering))
    if (session) return 'born'
    if (!this.#log.tombstone && (steering.stop || unlessBorn)) {
      this.#log.bury()
    }
    return 'unborn'
  }

  async childEnded({ key, end }: { key: string; end: ChildEnd }): Promise<void> {
    await this.#find()?.visit((tx) => childEnded(tx, key, end))
  }

  async tally(tally: Tally): Promise<TallyAnswer> {
    return this.#find()?.visit((tx) => receiveTally(tx, tally)) ?? { stop: 'abandon' }
  }

  async admit(): Promise<'running' | 'ended'> {
    const session = this.#find()
    await session?.visit(admit)
    return session && !session.run.ended ? 'running' : 'ended'
  }

  async forwardedSignal(signal: SignalCommand): Promise<'taken' | 'refused' | 'unstarted'> {
    const session = this.#find()
    if (!session) return this.#log.tombstone ? 'refused' : 'unstarted'
    const answer = await session.visit((tx) => receiveSignal(tx, { ...signal, route: 'nobody', lent: true }))
    return answer instanceof Refusal ? 'refused' : 'taken'
  }

  handOver({ options, cursor }: { options: RetryOptions; cursor: number }): HandoverPage | undefined {
    const run = this.#find()?.run
    const page = run && handOver(run, options, cursor)
    run?.forget()
    return page
  }

  mayWait({ event, key }: { event: string; key: string }): boolean {
    const run = this.#find()?.run
    return run !== undefined && mayWaitFor(run, event, key)
  }

  /** True once nothing is left. */
  async eraseUnder({ period }: { period?: Period } = {}): Promise<boolean> {
    await this.#find()?.visit((tx) => beginErasure(tx, { period }))
    return this.#find() === undefined
  }

  // Called by the platform.

  async alarm(): Promise<void> {
    try {
      await this.#find()?.wake()
      const { tombstone } = this.#log
      if (!tombstone) return
      if (tombstone.until > this.#platform.now()) return this.#host.setAlarm(tombstone.until)
      this.#forget()
      await this.#host.destroy()
    } catch (error) {
      // Cloudflare gives up on an alarm after six throws, so try again from storage on an alarm of our own.
      this.#platform.logFault(error)
      this.#forget()
      this.#host.setAlarm(this.#platform.now() + ALARM_FAULT_MS)
    }
  }

  hasNews(topic: string): boolean {
    return this.#find()?.hasNews(topic) ?? true
  }

  #find(): RunSession | undefined {
    if (this.#session?.isRetired) this.#forget()
    if (!this.#loaded) {
      const run = this.#log.load()
      this.#session = run && new RunSession(run, this.#log, this.#host, this.#platform)
      this.#loaded = true
    }
    return this.#log.tombstone ? undefined : this.#session
  }

  #forget(): void {
    this.#session?.retire()
    this.#loaded = false
    this.#log = new RunLog(this.#host, this.#platform)
    this.#session = undefined
  }

  /** The run, for a caller who may see it. */
  #own(scoped: Scoped): RunSession {
    const session = this.#find()
    if (!session || session.run.head.erasing !== undefined || !isInScope(session, scoped))
      throw noSuchRun(this.#host.name)
    return session
  }

  #read(scoped: Scoped): RunSession {
    const session = this.#own(scoped)
    if (!session.run.ended) session.apply(() => {})
    return session
  }

  /** A run that has been still for a while is not held awake. */
  #parkMs(waitMs: number): number {
    return Math.min(waitMs, PARK_MS, (this.#session?.run.head.updatedAt ?? 0) + PARK_MS - this.#platform.now())
  }

  #create(start: Start): { session: RunSession; begin(tx: Transition): void } {
    const existing = this.#find()
    if (this.#log.tombstone || (existing?.run.head.erasing !== undefined && !start.child)) {
      throw new Refusal('conflict', `This start belongs to run ${start.id}, which was erased.`, {
        field: 'idempotency_key',
      })
    }
    if (existing) {
      checkRepeat(existing.run, start)
      return { session: existing, begin: (tx) => start.child && steer(tx, start.child.steering) }
    }
    // A fresh log, so that a refused start leaves nothing behind.
    const log = new RunLog(this.#host, this.#platform)
    const { now, randomHex } = this.#platform
    const run = createRun(start, { now: now(), plan: log.planOf(start, () => start.body), values: log, randomHex })
    this.#log = log
    this.#session = new RunSession(run, log, this.#host, this.#platform)
    return { session: this.#session, begin: (tx) => beginRun(tx, start) }
  }
}

function isInScope({ run: { spec } }: RunSession, { project = spec.project, definitions }: Scoped): boolean {
  return project === spec.project && (definitions?.includes(spec.definitionId) ?? true)
}
