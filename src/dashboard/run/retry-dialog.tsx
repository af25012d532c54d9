import { useState } from 'preact/hooks'
import type { Run } from '../../protocol/runs.ts'
import { ApiError } from '../../sdk/errors.ts'
import { useLoad } from '../load.ts'
import { go, href } from '../navigation.ts'
import { Dialog, JsonField, readJsonField } from '../parts/dialog.tsx'
import { useClient } from '../session.ts'

function UnsafeStep({ stepKey }: { stepKey: string }) {
  const [settled, setSettled] = useState(false)
  return (
    <>
      <label class="check">
        <input
          type="checkbox"
          name="settle"
          value={stepKey}
          onChange={(event) => setSettled(event.currentTarget.checked)}
        />
        <span>
          <b>{stepKey}</b> did its work: settle it by hand
        </span>
      </label>
      {settled && <JsonField name={`output ${stepKey}`} label={`Output of ${stepKey}`} />}
    </>
  )
}

/** The engine refuses a retry that could do something twice, and names the steps. The dialog then asks about each. */
export function RetryDialog({ run, reached, onClose }: { run: Run; reached: string[]; onClose(): void }) {
  const client = useClient()
  const [refusal, setRefusal] = useState<{ stepKeys: string[]; message: string }>()
  const { definition_id, definition_version } = run
  const current = useLoad(definition_id, (signal) => client.definitions.get(definition_id, { signal })).data?.version

  async function retry(form: FormData): Promise<'stay' | undefined> {
    const settled = form.getAll('settle').map((key) => [key, readJsonField(form, `output ${key}`)])
    try {
      const { run_id } = await client.runs.retry(run.run_id, {
        fromStep: String(form.get('from')) || undefined,
        version: Number(form.get('version')) || undefined,
        force: form.has('force'),
        outputs: settled.length > 0 ? Object.fromEntries(settled) : undefined,
      })
      go(href('runs', run_id))
    } catch (error) {
      if (!(error instanceof ApiError && error.code === 'conflict' && error.message.includes('force'))) throw error
      const named: string[] = Reflect.get(error.body, 'step_keys') ?? []
      setRefusal({ stepKeys: [...new Set([...(refusal?.stepKeys ?? []), ...named])], message: error.message })
      return 'stay'
    }
  }

  return (
    <Dialog title="Retry this run" confirm="Retry run" onSubmit={retry} onClose={onClose}>
      <p>A new run keeps the results that this one already has, and pays for none of them again.</p>
      <label class="field">
        Begin at
        <select name="from" onChange={() => setRefusal(undefined)}>
          {run.status !== 'succeeded' && <option value="">where it stopped</option>}
          {reached.map((id) => (
            <option key={id}>{id}</option>
          ))}
        </select>
      </label>
      {current !== undefined && current !== definition_version && (
        <label class="check">
          <input type="checkbox" name="version" value={current} /> Use the current version, v{current}, in place of v
          {definition_version}
        </label>
      )}
      {refusal && (
        <>
          <p class="notice tone-waiting" role="alert">
            <span>
              <b>Not retried yet.</b> Find out whether these steps took effect, then choose below.
              <small>{refusal.message}</small>
            </span>
          </p>
          {refusal.stepKeys.map((key) => (
            <UnsafeStep key={key} stepKey={key} />
          ))}
          <label class="check">
            <input type="checkbox" name="force" /> Force: run every unsettled step again, even if it acts twice
          </label>
        </>
      )}
    </Dialog>
  )
}
