/** A limit that held everything back would never be passed. These checks see that each is also used. */
import type { RunState } from '../../../src/engine/index.ts'
import { RATE } from '../generator/input.ts'
import type { History } from '../history.ts'
import { ensure } from '../violation.ts'
import { ratedLeases } from './limits.ts'
import { covers, HANDOVER_MS, overlaps, type Span, track } from './spans.ts'
import { StepSlotWatch } from './step-slots.ts'

/** A permit counts for a little longer than its period, and longest when clocks disagree. */
const RATE_CYCLE_MS = 1.2 * RATE.per_ms

interface RunSpans {
  slots: RunState['spec']['slots']
  queued: Span[]
  admitted: Span[]
  heldByRate: Span[]
}

/** Notes at each commit what the run is waiting for, which its journal does not say. */
export class LimitWatch {
  /** The kinds of limit that some run waited behind for long enough to tell. */
  readonly reached = new Set<'slots' | 'step slots' | 'rate' | 'foreach concurrency'>()
  readonly #runs = new Map<string, RunSpans>()
  readonly #stepSlots = new StepSlotWatch()

  note(run: RunState, nowMs: number): void {
    const { id, slots } = run.spec
    const spans = this.#runs.get(id) ?? { slots, queued: [], admitted: [], heldByRate: [] }
    const { phase, ending } = run.head
    this.#runs.set(id, spans)
    track(spans.queued, phase === 'queued' && !ending, nowMs)
    track(spans.admitted, spans.queued.length > 0 && phase !== 'queued' && !run.ended, nowMs)
    track(spans.heldByRate, run.holds.size > 0, nowMs)
    this.#checkForeach(run)
    this.#stepSlots.note(run, nowMs)
  }

  /** `calm` is when no fault can have been holding anything up. */
  check(history: History, calm: Span[]): void {
    // A run whose first commit was lost was noted, but never was.
    const runs = [...this.#runs].flatMap(([id, spans]) => (history.records.has(id) ? [spans] : []))
    for (const name of new Set(runs.flatMap(({ slots }) => slots?.name ?? [])))
      this.#checkSlots(
        runs.filter(({ slots }) => slots?.name === name),
        calm,
      )
    this.#checkRate(history, calm)
    if (this.#stepSlots.check((runId) => history.records.has(runId), calm)) this.reached.add('step slots')
  }

  /** This takes no message, so it holds through any fault. */
  #checkForeach(run: RunState): void {
    for (const [key, { status, stop, dueAt, progress }] of run.head.ending ? [] : run.frames.entries()) {
      const isOpening = status === 'running' && !stop && dueAt === undefined && progress && !progress.halted
      if (!isOpening || progress.winner !== undefined || progress.opened === progress.total) continue
      const { node } = run.plan.step(key)
      if (node.kind !== 'foreach' || node.concurrency === undefined) continue
      ensure(progress.opened - progress.ended === node.concurrency, "a foreach's concurrency is reached", {
        key,
        progress,
      })
      this.reached.add('foreach concurrency')
    }
  }

  #checkSlots(runs: RunSpans[], calm: Span[]): void {
    const max = Math.min(...runs.map(({ slots }) => slots?.max ?? 0))
    const changes = runs.flatMap(({ queued, admitted }) => [...queued, ...admitted].flat()).sort((a, b) => a - b)
    for (const [index, fromMs] of changes.entries()) {
      const still = overlaps([fromMs, changes[index + 1] ?? fromMs], calm)
      if (!still.some(([from, to]) => to - from > HANDOVER_MS)) continue
      if (!runs.some(({ queued }) => covers(queued, fromMs))) continue
      const holders = runs.filter(({ admitted }) => covers(admitted, fromMs)).length
      ensure(holders >= max, 'a concurrency limit is reached', { still, holders, runs })
      this.reached.add('slots')
    }
  }

  /** While one run is held back, others get the rate's leases, or are let go and find no worker. */
  #checkRate(history: History, calm: Span[]): void {
    const leases = ratedLeases(history)
    const held = [...this.#runs].flatMap(([runId, { heldByRate }]) => heldByRate.map((span) => ({ runId, span })))
    const isLeasedSoon = (runId: string, fromMs: number): boolean =>
      leases.some((lease) => lease.runId === runId && lease.atMs >= fromMs && lease.atMs < fromMs + HANDOVER_MS)
    const unused = held.filter(({ runId, span }) => !isLeasedSoon(runId, span[1])).map(({ span }) => span[1])
    const given = [...leases.map(({ atMs }) => atMs), ...unused]
    for (const [from, to] of held.flatMap(({ span }) => overlaps(span, calm))) {
      const owed = Math.floor((to - from - HANDOVER_MS) / RATE_CYCLE_MS) * RATE.max
      if (owed <= 0) continue
      const count = given.filter((atMs) => from <= atMs && atMs <= to).length
      ensure(count >= owed, 'a rate is reached', { from, to, owed, given: given.sort() })
      this.reached.add('rate')
    }
  }
}
