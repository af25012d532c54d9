import { isRefusal, Refusal, RenderError } from '../common/errors.ts'
import { fingerprint } from '../common/hash.ts'
import { expected } from '../common/invariant.ts'
import { canonicalJson } from '../common/json.ts'
import type { Json } from '../common/json-types.ts'
import { checkInput } from '../definition/input-schema.ts'
import type { Plan } from '../definition/plan.ts'
import { renderNumber } from '../definition/rendered-fields.ts'
import { renderKey } from '../definition/template.ts'
import type { Debounce, DefinitionBody } from '../definition/types.ts'
import type { Tags } from '../wire/runs.ts'
import type { TraceContext } from '../wire/trace-context.ts'
import { budgetGateName, checkBudgets } from './budgets.ts'
import { type Env, type RunState, record, type Transition } from './context.ts'
import { applyParentControl, type ParentControl } from './controls.ts'
import { countStart, isPending } from './debounce.ts'
import { announceCancelOn } from './events/cancel-on.ts'
import { NODE_BEHAVIOURS } from './nodes/index.ts'
import { askForSlot } from './run-slot.ts'
import { scopeAtStart } from './scope.ts'
import { ensureSecret } from './secret.ts'
import { RunRecords } from './state/run-records.ts'
import type { Head, RetrySource, Signal, Spec } from './state/types/run.ts'
import { load, type Values } from './state/values.ts'
import { replaceTags } from './tags.ts'

type Given =
  'id' | 'project' | 'definitionId' | 'version' | 'correlation' | 'idempotencyKey' | 'scheduledFor' | 'pins' | 'shard'

export interface Start extends Pick<Spec, Given | 'priority' | 'fairnessKey'> {
  body: DefinitionBody
  input?: Json
  tags?: Tags
  /** The caller asked for this very version, not for the current one. */
  versionNamed?: boolean
  /** The span that the run's own goes under. */
  trace?: TraceContext
  retry?: RetrySource
  /** When the first of a line of retries began: a retry may take the parked events that it could have. */
  firstCreatedAt?: number
  restartedAt?: number
  child?: Pick<Spec, 'parent' | 'root' | 'depth' | 'traceId' | 'caller' | 'governed' | 'budgets' | 'heldAbove'> & {
    steering: ParentControl
    signals: Signal[]
  }
}

/** A run with no records. Replay its stored patches into `tables` to get it back. */
export function emptyRun(spec: Spec, head: Head, plan: Plan, values: Values): RunState {
  return Object.assign(new RunRecords(spec, head, plan, values), { behaviours: NODE_BEHAVIOURS })
}

/** Throws a `Refusal` for an input that the definition cannot take. The run's first command is `begin`. */
export function createRun(
  start: Start,
  plan: Plan,
  values: Values,
  { now, randomHex }: Pick<Env, 'now' | 'randomHex'>,
): RunState {
  const { id, project, definitionId, version, correlation, idempotencyKey, scheduledFor, pins, shard } = start
  const { body, child, retry, trace } = start
  const input = checkInput(body.input_schema, start.input)
  const spec: Spec = {
    ...{ id, project, definitionId, version, correlation, idempotencyKey, scheduledFor, pins, shard },
    priority: start.priority || undefined,
    fairnessKey: start.fairnessKey,
    body: values.put(body),
    input: values.put(input),
    createdAt: now,
    traceId: child?.traceId ?? trace?.traceId ?? randomHex(16),
    caller: child ? child.caller : trace && { spanId: trace.spanId, sampled: trace.sampled },
    span: randomHex(8),
    root: child?.root ?? { id, createdAt: start.firstCreatedAt ?? now, restartedAt: start.restartedAt },
    depth: child?.depth ?? 0,
    parent: child?.parent,
    governed: child?.governed,
    budgets: child?.budgets,
    heldAbove: child?.heldAbove,
    retry: retry && { runId: retry.runId, options: values.put(retry.options) },
  }
  const head: Head = {
    phase: 'copying',
    index: 0,
    updatedAt: now,
    steps: 0,
    cost: 0,
    descendants: 0,
    maxCost: retry?.options.max_cost_usd,
  }
  const run = emptyRun(spec, head, plan, values)
  replaceTags(run, start.tags)
  renderLimits(run)
  return run
}

export function renderLimits(run: RunState): void {
  const { spec, plan } = run
  const { concurrency, max_cost_usd, budget } = plan.body.limits ?? {}
  const scope = () => scopeAtStart(run)
  const keyAt = (field: string, key: string | undefined): string =>
    key === undefined ? '' : refusing(`${field}.key: `, () => renderKey(key, scope()))
  if (max_cost_usd !== undefined)
    spec.maxCost = refusing('', () => renderNumber('limits.max_cost_usd', max_cost_usd, scope))
  if (budget) {
    const key = keyAt('limits.budget', budget.key)
    const maxUsd = refusing('', () => renderNumber('limits.budget.max_usd', budget.max_usd, scope))
    const own = { gate: budgetGateName(spec.project, key), key, maxUsd, perMs: budget.per_ms, runId: spec.id }
    spec.budgets = [...(spec.budgets ?? []), own]
  }
  if (concurrency) {
    const key = keyAt('limits.concurrency', concurrency.key)
    spec.slots = {
      name: fingerprint('slots', spec.project, spec.definitionId, key),
      key: key || undefined,
      max: refusing('', () => renderNumber('limits.concurrency.max', concurrency.max, scope)),
    }
  }
  for (const [index, { key }] of (plan.body.cancel_on ?? []).entries()) keyAt(`cancel_on[${index}]`, key)
}

function refusing<Value>(prefix: string, render: () => Value): Value {
  try {
    return render()
  } catch (error) {
    if (!(error instanceof RenderError)) throw error
    throw new Refusal('bad_request', prefix + error.message, { field: 'input' })
  }
}

export function beginRun(tx: Transition, child: Start['child']): void {
  const { spec, head, signals, values } = tx.run
  record(tx, 'run_started', { definition_id: spec.definitionId, definition_version: spec.version })
  ensureSecret(tx)
  // A child belongs to its step, and a retry to the run that it follows.
  if (tx.run.plan.body.limits?.debounce && !child && !spec.retry) {
    countStart(tx)
    return
  }
  announceCancelOn(tx, 'open')
  // A run that finds its budget spent need not wait for a worker to hear of it.
  checkBudgets(tx)
  if (child) applyParentControl(tx, child.steering)
  for (const [index, signal] of (child?.signals ?? []).entries()) {
    signals.set(`inherited:${index}`, { ...signal, payload: values.put(signal.payload), lent: true })
  }
  if (spec.retry) {
    head.copied = 0
    tx.effects.push({ type: 'copy', cursor: 0 })
  } else askForSlot(tx)
}

const UNSTORED: Values = {
  parsedBytes: 0,
  put: (value) => ({ v: value }),
  get: (ref) => expected('v' in ref ? ref : undefined, 'a value in its reference').v,
  replace: (_, value) => ({ v: value }),
  discard() {},
}

/** Refuses what `createRun` would, before any object has heard of the start. The input has its defaults. */
export function reviewDebounced(
  start: Start,
  plan: Plan,
  { key }: Debounce,
  { randomHex }: Pick<Env, 'randomHex'>,
): { key: string; input: Json } {
  const run = createRun(start, plan, UNSTORED, { now: 0, randomHex })
  return {
    key: refusing('limits.debounce.key: ', () => renderKey(key, scopeAtStart(run))),
    input: load(UNSTORED, run.spec.input) ?? null,
  }
}

/** Makes a pending run the run of this start. False if it is pending no longer. */
export function joinRun(tx: Transition, start: Start, plan: Plan): boolean {
  const { run } = tx
  if (!isPending(run)) return false
  const { spec } = createRun(start, plan, UNSTORED, tx)
  const { createdAt, traceId, caller, span, root, shard, correlation, version } = run.spec
  const body = start.version === version ? run.spec.body : run.values.put(start.body)
  const input = run.values.put(load(UNSTORED, spec.input) ?? null)
  run.respecify({ ...spec, createdAt, traceId, caller, span, root, shard, correlation, body, input }, plan)
  replaceTags(run, start.tags)
  countStart(tx)
  return true
}

/** A start that finds its run already there must be asking for the same thing. */
export function checkRepeat(run: RunState, start: Start): void {
  const { spec } = run
  if (start.child || start.retry) return
  const differs =
    (start.definitionId !== spec.definitionId && 'definition') ||
    (start.versionNamed && !hasHadVersion(spec, start.version) && 'version') ||
    (!isSameInput(run, start.input) && 'input')
  if (!differs) return
  const message = `This idempotency_key started run ${spec.id} with another ${differs}.`
  throw new Refusal('conflict', message, { field: 'idempotency_key', run_id: spec.id })
}

const hasHadVersion = (spec: Spec, wanted: number): boolean =>
  [spec, ...(spec.earlier ?? [])].some(({ version }) => version === wanted)

/** The stored input has the defaults of the run's first version, so the repeat is given those too. */
function isSameInput({ spec, values }: RunState, input: Json | undefined): boolean {
  const first = spec.earlier?.[0] ?? spec
  const stored = canonicalJson(first.input ? values.get(first.input) : null)
  if (canonicalJson(input ?? null) === stored) return true
  try {
    return canonicalJson(checkInput(values.get(first.body).input_schema, input)) === stored
  } catch (error) {
    if (isRefusal(error, 'bad_request', 'payload_too_large')) return false
    throw error
  }
}
