import type { WaitingOn } from '../../wire/runs.ts'
import { RunLink } from '../parts/text.tsx'

/** Follows the sentence of a wait for a concurrency slot. */
export function SlotHolders({ waiting: { reason, key, holders = [] } }: { waiting: WaitingOn }) {
  if (reason !== 'concurrency') return null
  return (
    <>
      {key !== undefined && (
        <>
          Key: <span class="mono">{key}</span>.{' '}
        </>
      )}
      {holders.map(({ run_id, step_key }, index) => (
        <span key={`${run_id} ${step_key}`}>
          {index === 0 ? 'Held by ' : ', '}
          <RunLink runId={run_id} />
          {step_key && ` (${step_key})`}
        </span>
      ))}
    </>
  )
}
