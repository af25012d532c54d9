import { isRefusal, Refusal, RenderError } from '../common/errors.ts'
import { fingerprint } from '../common/hash.ts'
import { canonicalJson } from '../common/json.ts'
import type { Json } from '../common/json-types.ts'
import { checkInput } from '../definition/input-schema.ts'
import { renderKey } from '../definition/template.ts'
import type { DefinitionBody } from '../definition/types.ts'
import { tellCancelListeners } from './cancel-on.ts'
import { type Steering, steer } from './controls.ts'
import type { Plan } from './plan.ts'
import { scopeAfter } from './scope.ts'
import { RunState } from './state/run-state.ts'
import type { RetrySource, Signal, Spec } from './state/types.ts'
import type { Values } from './state/values.ts'
import { post, record, type Transition } from './transition.ts'

type Given =
  'id' | 'project' | 'definitionId' | 'version' | 'correlation' | 'idempotencyKey' | 'scheduledFor' | 'pins' | 'shard'

export interface Start extends Pick<Spec, Given> {
  body: DefinitionBody
  input?: Json
  /** The caller asked for this very version, not for the current one. */
  versionNamed?: boolean
  retry?: RetrySource
  /** When the first of a line of retries began: a retry may take the parked events that it could have. */
  firstCreatedAt?: number
  child?: Pick<Spec, 'parent' | 'root' | 'depth' | 'traceId' | 'governed'> & { steering: Steering; signals: Signal[] }
}

interface Birth {
  now: number
  plan: Plan
  values: Values
  randomHex(bytes: number): string
}

/** Throws a `Refusal` for an input that the definition cannot take. */
export function createRun(start: Start, { now, plan, values, randomHex }: Birth): RunState {
  const {
    id,
    project,
    definitionId,
    version,
    correlation,
    idempotencyKey,
    scheduledFor,
    pins,
    shard,
    body,
    child,
    retry,
  } = start
  const input = checkInput(body.input_schema, start.input)
  const spec: Spec = {
    ...{ id, project, definitionId, version, correlation, idempotencyKey, scheduledFor, pins, shard },
    body: values.put(body),
    input: values.put(input),
    createdAt: now,
    traceId: child?.traceId ?? randomHex(16),
    span: randomHex(8),
    root: child?.root ?? { id, createdAt: start.firstCreatedAt ?? now },
    depth: child?.depth ?? 0,
    parent: child?.parent,
    governed: child?.governed,
    retry: retry && { runId: retry.runId, options: values.put(retry.options) },
  }
  const head = { phase: 'copying', index: 0, updatedAt: now, steps: 0, cost: 0, descendants: 0, revision: 0 } as const
  const run = new RunState(spec, { ...head, maxCost: retry?.options.max_cost_usd }, plan, values)
  const { concurrency } = body.limits ?? {}
  if (concurrency)
    spec.gate = fingerprint('slots', project, definitionId, keyAtStart(run, 'limits.concurrency', concurrency.key))
  for (const [index, { key }] of (body.cancel_on ?? []).entries()) keyAtStart(run, `cancel_on[${index}]`, key)
  return run
}

export function beginRun(tx: Transition, { child }: Start): void {
  const { spec, signals, values } = tx.run
  record(tx, 'run_started', { definition_id: spec.definitionId, definition_version: spec.version })
  tellCancelListeners(tx, 'open')
  if (child) steer(tx, child.steering)
  for (const [index, signal] of (child?.signals ?? []).entries()) {
    signals.set(`inherited:${index}`, { ...signal, payload: values.put(signal.payload), lent: true })
  }
  if (spec.retry) post(tx, 'copy', { type: 'copy', cursor: 0 })
  else takeTurn(tx)
}

/** The run has all that it needs, but perhaps a concurrency slot. */
export function takeTurn(tx: Transition): void {
  const { head, spec } = tx.run
  head.phase = spec.gate ? 'queued' : 'walking'
  if (spec.gate) post(tx, 'slot', { type: 'slot', release: false })
}

/** A start that finds its run already there must be asking for the same thing. */
export function checkRepeat(run: RunState, start: Start): void {
  const { spec } = run
  if (start.child || start.retry) return
  const differs =
    (start.definitionId !== spec.definitionId && 'definition') ||
    (start.versionNamed && start.version !== spec.version && 'version') ||
    (!isSameInput(run, start.input) && 'input')
  if (!differs) return
  const message = `This idempotency_key started run ${spec.id} with another ${differs}.`
  throw new Refusal('conflict', message, { field: 'idempotency_key', run_id: spec.id })
}

/** The stored input has the defaults of the run's own version, so the repeat is given those too. */
function isSameInput({ spec, values, plan }: RunState, input: Json | undefined): boolean {
  const stored = canonicalJson(spec.input ? values.get(spec.input) : null)
  if (canonicalJson(input ?? null) === stored) return true
  try {
    return canonicalJson(checkInput(plan.body.input_schema, input)) === stored
  } catch (error) {
    if (isRefusal(error, 'bad_request', 'payload_too_large')) return false
    throw error
  }
}

function keyAtStart(run: RunState, place: string, template: string | undefined): string {
  try {
    return template === undefined ? '' : renderKey(template, scopeAfter(run, 0))
  } catch (error) {
    if (!(error instanceof RenderError)) throw error
    throw new Refusal('bad_request', `${place}.key: ${error.message}`, { field: 'input' })
  }
}
