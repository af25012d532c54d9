/** The new run's side of a retry: it copies what the old run hands over, then walks its definition from the top. */
import { fingerprint } from '../../definition/hash.ts'
import type { Json, JsonObject } from '../../definition/types.ts'
import type { StepError } from '../../protocol/steps.ts'
import { takeTurn } from '../start.ts'
import type { RunState } from '../state/run-state.ts'
import type { Kept, Signal } from '../state/types.ts'
import { post, requestEnd, type Transition } from '../transition.ts'

export type Handed = Kept<Json, StepError>

export interface HandoverPage {
  steps: Handed[]
  state?: JsonObject
  signals?: Signal[]
  next?: number
}

export function keptFor(run: RunState, key: string): Kept | undefined {
  if (!run.spec.retry) return undefined
  run.memo.kept ??= new Map([...run.kept].map((kept) => [kept.key, kept]))
  return run.memo.kept.get(key)
}

/** One item at a time, since a container's `outputs` may be far larger than memory. */
export function itemsFingerprint(items: Json[]): string {
  return items.reduce<string>((digest, item) => fingerprint(digest, JSON.stringify(item)), '')
}

/** `page` is missing if the old run was erased first. */
export function importPage(tx: Transition, cursor: number, page: HandoverPage | undefined): void {
  const { run } = tx
  const { values } = run
  const asked = run.outbox.get('copy')
  if (asked?.type !== 'copy' || asked.cursor !== cursor) return
  run.outbox.delete('copy')
  if (!page) {
    run.head.copyFailed = true
    requestEnd(tx, { status: 'failed', code: 'invalid_input', error: 'the run that this one retries was erased' })
  }
  const put = <Value>(value: Value | undefined) => (value === undefined ? undefined : values.put(value))
  for (const { outcome, outputs, ...rest } of page?.steps ?? []) {
    const stored = outcome && { ...outcome, output: put(outcome.output), error: put(outcome.error) }
    run.kept.push({ ...rest, outcome: stored, outputs: put(outputs) })
  }
  if (page?.state) run.head.state = values.put(page.state)
  for (const [index, signal] of (page?.signals ?? []).entries()) {
    run.signals.set(`kept:${cursor}:${index}`, { ...signal, payload: values.put(signal.payload) })
  }
  if (page?.next === undefined) takeTurn(tx)
  else post(tx, 'copy', { type: 'copy', cursor: page.next })
}
