import { useState } from 'preact/hooks'
import { ApiError } from '../../sdk/errors.ts'
import type { Run } from '../../wire/runs.ts'
import { dollars } from '../format.ts'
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

/** Text, because a number field drops the comma of `1,50` without a word. */
function readCeiling(form: FormData): number | undefined {
  const text = String(form.get('ceiling')).trim()
  if (!text) return undefined
  if (/^\d*\.?\d+$/.test(text) && Number(text) > 0) return Number(text)
  throw new Error('The cost ceiling must be an amount of dollars above 0, such as 2.50.')
}

/** The engine refuses a retry that could do harm, and says why. The dialog then asks about each step that it names. */
export function RetryDialog({ run, reached, onClose }: { run: Run; reached: string[]; onClose(): void }) {
  const client = useClient()
  const [refusal, setRefusal] = useState<string>()
  // A choice stays once it is offered, so that a second refusal loses nothing that was typed for the first.
  const [offered, setOffered] = useState({ stepKeys: [] as string[], force: false, keepEvents: !!run.compensations })
  const { definition_id, definition_version } = run
  const current = useLoad(definition_id, (signal) => client.definitions.get(definition_id, { signal })).data?.version

  async function retry(form: FormData): Promise<'stay' | undefined> {
    setRefusal(undefined)
    const settled = form.getAll('settle').map((key) => [key, readJsonField(form, `output ${key}`) ?? null])
    try {
      const { run_id } = await client.runs.retry(run.run_id, {
        fromStep: String(form.get('from')) || undefined,
        version: Number(form.get('version')) || undefined,
        force: form.has('force'),
        keepEvents: form.has('keep') || undefined,
        maxCostUsd: readCeiling(form),
        outputs: settled.length > 0 ? Object.fromEntries(settled) : undefined,
      })
      go(href('runs', run_id))
    } catch (error) {
      if (!(error instanceof ApiError && error.code === 'conflict')) throw error
      const { message, body } = error
      const named: string[] = (/\boutputs\b/.test(message) && Reflect.get(body, 'step_keys')) || []
      setRefusal(message)
      setOffered({
        stepKeys: [...new Set([...offered.stepKeys, ...named])],
        force: offered.force || /\bforce\b/.test(message),
        keepEvents: offered.keepEvents || message.includes('keep_events'),
      })
      return 'stay'
    }
  }

  // Another start or version puts other steps at risk, which the engine must name before they can be forced.
  const withdrawForce = (): void => setOffered({ ...offered, force: false })
  const spent = dollars(run.cost_usd + (run.earlier_cost_usd ?? 0), run.unpriced_model !== undefined) || '$0'
  const budget = run.max_cost_usd ? `${spent} of ${dollars(run.max_cost_usd)} is spent` : undefined
  return (
    <Dialog title="Retry this run" confirm="Retry run" onSubmit={retry} onClose={onClose}>
      <p>A new run keeps the results that this one already has, and pays for none of them again.</p>
      <label class="field">
        Begin at
        <select name="from" onChange={withdrawForce}>
          {run.status !== 'succeeded' && <option value="">where it stopped</option>}
          {reached.map((id) => (
            <option key={id}>{id}</option>
          ))}
        </select>
      </label>
      <label class="field">
        New cost ceiling in dollars, counted from here (optional)
        <input name="ceiling" inputMode="decimal" autocomplete="off" placeholder={budget} />
      </label>
      {current !== undefined && current !== definition_version && (
        <label class="check">
          <input type="checkbox" name="version" value={current} onChange={withdrawForce} /> Use the current version, v
          {current}, in place of v{definition_version}
        </label>
      )}
      {offered.keepEvents && (
        <label class="check">
          <input type="checkbox" name="keep" /> Keep the events that it took, although steps were undone
        </label>
      )}
      {refusal && (
        <p class="notice tone-waiting" role="alert">
          <span>
            <b>Not retried yet.</b> {refusal}
          </span>
        </p>
      )}
      {offered.stepKeys.map((key) => (
        <UnsafeStep key={key} stepKey={key} />
      ))}
      {offered.force && (
        <label class="check">
          <input type="checkbox" name="force" /> Force: run every unsettled step again, even if it acts twice
        </label>
      )}
    </Dialog>
  )
}
