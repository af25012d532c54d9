import { holds } from '../../../src/definition/guard.ts'
import { memberOf, parentOf, ROOT, type Step, stepAt } from '../../../src/definition/plan.ts'
import { compensationOf, isContainer } from '../../../src/definition/tree.ts'
import type { ContainerNode, WorkflowNode } from '../../../src/definition/types.ts'
import type { JournalEvent } from '../../../src/wire/runs.ts'
import { isFinal, type RunRecord } from '../history.ts'
import { ensure } from '../violation.ts'
import { Container, type End, ended, failed } from './containers.ts'
import { endOfLeaf, errorOf } from './leaves.ts'
import { Scopes, SKIPPED } from './scopes.ts'

const BEGINNINGS = ['step_leased', 'child_started', 'run_waiting']

/**
 * Why a step may not run its course. `failing`: a container around it has failed, and waits only for what workers
 * hold. `stopped`: it lost a race, or an `end_when` held. `ending`: a cancel, a ceiling or the parent ends the run.
 */
type Interruption = 'failing' | 'stopped' | 'ending'

interface RecordedEnd extends End {
  seq: number
  /** It was interrupted, though it may have reached an end of its own all the same. */
  unwanted: boolean
  /** It was interrupted, and reads as skipped. */
  interrupted?: Interruption
}

/** A step whose work, and that of the steps inside it, is to be compensated although the run may succeed. */
export interface HalfDone {
  step: Step
  reason: 'stopped' | 'tolerated' | 'continued'
  /** The key of the container that may not end until that is done. Unset if it may be left to one further out. */
  owner?: string
}

function indexOf({ position, indices }: Step): number {
  return position.iterations.at(-1) === position.parent ? (indices.at(-1) ?? 0) : position.order
}

/**
 * Reads a definition beside a run's journal, with no engine. The journal says how each task, wait and child ended, and
 * in what order. Everything else follows from the definition, and each entry must agree with it.
 */
export class Reading {
  readonly scopes: Scopes
  /** By step key. */
  readonly ends = new Map<string, RecordedEnd>()
  readonly containers = new Map<string, Container>()
  readonly halfDone: HalfDone[] = []
  /** The keys of the steps that have an entry, and of the containers around them. */
  readonly reached = new Set<string>()
  /** Whether something outside the run cut short its steps, or its `on_failure`. */
  readonly cutShort = { steps: false, onFailure: false }
  /** Unset if the steps never came to an end of their own. */
  readonly verdict: End | undefined
  readonly #record: RunRecord

  constructor(record: RunRecord) {
    this.#record = record
    this.scopes = new Scopes(record.plan, record.run)
    const root = this.#container(stepAt(record.plan.root))
    for (const entry of record.journal) this.#read(entry)
    this.verdict = root.conclude()
  }

  #read(entry: JournalEvent): void {
    const begins = BEGINNINGS.includes(entry.kind)
    if (entry.kind === 'run_compensating') this.cutShort.steps ||= !this.containers.get(ROOT)?.failedBy
    if (!begins && !isFinal(entry)) return
    const step = this.#record.plan.findStep(String(entry.payload.step_key))
    ensure(step, 'every step key is one that the definition makes', entry)
    if (step.position.isCompensation) return
    ensure(!this.ends.has(step.key), 'a step ends once', entry)
    const isLeftOver = entry.kind === 'step_skipped' && this.#holderOf(step)?.endedBy !== undefined
    if (!isLeftOver) this.#reach(step, entry)
    const interruption = this.#interruptionOf(step)
    if (!begins) this.#end(step, entry, interruption)
    else ensure(!interruption && this.#isWanted(step), 'nothing begins once it is skipped or stopped', entry)
  }

  #container(step: Step): Container {
    const container = this.containers.get(step.key) ?? new Container(step as Step<ContainerNode>, this.scopes)
    this.containers.set(step.key, container)
    return container
  }

  #holderOf(step: Step): Container | undefined {
    const parent = parentOf(step)
    return parent && this.#container(parent)
  }

  #isWanted(step: Step): boolean {
    const { when } = step.node as WorkflowNode
    return !when || holds(when, this.scopes.at(step))
  }

  #reach(step: Step, entry: JournalEvent): void {
    const holder = this.#holderOf(step)
    if (holder) {
      ensure(!this.ends.has(holder.step.key), 'a container ends after its members', entry)
      this.#reach(holder.step, entry)
      const isDue = this.reached.has(step.key) || (this.#isWanted(holder.step) && holder.reaches(indexOf(step)))
      ensure(isDue, 'only steps that the definition reaches run', entry)
    }
    this.reached.add(step.key)
  }

  #interruptionOf(step: Step): Interruption | undefined {
    const holder = this.#holderOf(step)
    if (!holder) return this.cutShort[step.position.onFailure ? 'onFailure' : 'steps'] ? 'ending' : undefined
    const outer = this.#interruptionOf(holder.step)
    if (outer === 'ending') return outer
    const spared = holder.endedBy ?? holder.winner
    if (spared !== undefined && spared !== indexOf(step)) return 'stopped'
    return outer ?? (holder.failedBy && 'failing')
  }

  #end(step: Step, entry: JournalEvent, known: Interruption | undefined): void {
    const own = this.#ownEnd(step, entry, known)
    // The journal has no entry for a cancel or a ceiling. They show as a step that is cut short for no other reason.
    if (!own && !known) this.cutShort[step.position.onFailure ? 'onFailure' : 'steps'] = true
    const interruption = this.#interruptionOf(step)
    const stands = own && interruption !== 'stopped'
    const end = stands ? own : ended(SKIPPED)
    this.ends.set(step.key, {
      ...end,
      seq: entry.seq,
      unwanted: !!interruption,
      interrupted: stands ? undefined : interruption,
    })
    this.scopes.results.set(step.key, end.result)
    const holder = this.#holderOf(step)
    if (!holder) return
    const isSettled = interruption !== undefined || holder.endedBy !== undefined
    holder.add(indexOf(step), end, !isSettled)
    this.#noteHalfDone(holder, step, end, isSettled)
    const { end_when } = step.node as WorkflowNode
    if (!isSettled && !end.failsHolder && end_when && holds(end_when, this.scopes.at(step, 'after')))
      this.#endEarly(step)
  }

  /** Unset if the entry says that the step was cut short. */
  #ownEnd(step: Step, entry: JournalEvent, interruption: Interruption | undefined): End | undefined {
    const { node } = step
    if (!this.reached.has(step.key)) return undefined
    if (!this.#isWanted(step)) {
      ensure(entry.kind === 'step_skipped', 'a step whose guard is false is skipped', entry)
      return ended(SKIPPED)
    }
    if (isContainer(node)) return this.#endOfContainer(this.#container(step), entry)
    const wasDropped = node.kind !== 'subworkflow' && errorOf(entry)?.class === 'cancelled'
    if (wasDropped && interruption === 'failing') this.cutShort[step.position.onFailure ? 'onFailure' : 'steps'] = true
    if (entry.kind === 'step_skipped' || wasDropped) return undefined
    if (interruption && entry.kind === 'step_finished' && !entry.payload.kept) {
      ensure(node.kind !== 'wait_event', 'a stopped wait takes no event', entry)
      const mayFinish = interruption !== 'stopped' || node.kind === 'subworkflow' || compensationOf(node)
      ensure(mayFinish, 'a stopped step finishes only if it can be undone', entry)
    }
    return endOfLeaf(this.scopes, step, entry)
  }

  #endOfContainer(container: Container, entry: JournalEvent): End | undefined {
    const { step, winner } = container
    const { status, stopped, branch, exhausted = false } = entry.payload
    if (stopped) return undefined
    // A retry refuses to mix kept items with those of another array.
    if (errorOf(entry)?.message.includes('kept items')) return failed(step, { status: 'failed' })
    const end = container.conclude()
    const expected = {
      status: end?.result.status,
      branch: winner === undefined ? end?.result.branch : memberOf(step, winner).node.id,
      exhausted: end?.result.exhausted ?? false,
    }
    const agrees = status === expected.status && branch === expected.branch && exhausted === expected.exhausted
    ensure(agrees, 'a container ends as its members say', { entry, expected })
    return end
  }

  #noteHalfDone(holder: Container, step: Step, end: End, isSettled: boolean): void {
    const owner = holder.step.key
    if (end.failed && holder.tolerance !== undefined) {
      const isTolerated = !isSettled && holder.failures <= holder.tolerance
      this.halfDone.push({ step, reason: 'tolerated', owner: isTolerated ? owner : undefined })
    }
    if (isSettled) return
    if (holder.winner !== undefined) this.#stopOthers(holder)
    if (holder.failedBy && !holder.passesFailureOn)
      this.halfDone.push({ step: holder.step, reason: 'continued', owner })
  }

  #endEarly(step: Step): void {
    const holder = this.#holderOf(step)
    if (!holder) return
    holder.endedBy = indexOf(step)
    this.#stopOthers(holder)
    this.#endEarly(holder.step)
  }

  #stopOthers({ step, size, members, endedBy }: Container): void {
    if (step.node.kind !== 'parallel' && step.node.kind !== 'foreach') return
    for (let index = 0; index < size; index++) {
      if (members[index] || index === endedBy) continue
      this.halfDone.push({ step: memberOf(step, index), reason: 'stopped', owner: step.key })
    }
  }
}

const readings = new WeakMap<RunRecord, Reading>()

/** Throws a `Violation` if the journal does not follow the definition. */
export function readingOf(record: RunRecord): Reading {
  const reading = readings.get(record) ?? new Reading(record)
  readings.set(record, reading)
  return reading
}
