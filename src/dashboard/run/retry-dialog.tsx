import { useState } from 'preact/hooks'
import type { Camel } from '../../sdk/casing.ts'
import { ApiError } from '../../sdk/errors.ts'
import type { RetryRequest, Run } from '../../wire/runs.ts'
import { dollars } from '../format.ts'
import { useLoad } from '../load.ts'
import { go, href } from '../navigation.ts'
import { Dialog, JsonField, readJsonField } from '../parts/dialog.tsx'
import { useClient } from '../session.ts'
import { RetryLists } from './retry-preview.tsx'

type Choices = Pick<Camel<RetryRequest>, 'fromStep' | 'version' | 'failedItems' | 'outputs'>

const NOTHING_TO_REPEAT = 'Nothing in this run failed. To run steps again, choose the one to begin at.'

function UnsafeStep({
  stepKey,
  settled,
  onSettle,
}: {
  stepKey: string
  settled: boolean
  onSettle(is: boolean): void
}) {
  return (
    <>
      <label class="check">
        <input
          type="checkbox"
          name="settle"
          value={stepKey}
          onChange={(event) => onSettle(event.currentTarget.checked)}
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

/** The engine's own dry run says what the choices mean. It refuses what could do harm, and the dialog asks about each step that it names. */
export function RetryDialog({ run, reached, onClose }: { run: Run; reached: string[]; onClose(): void }) {
  const client = useClient()
  const [refusal, setRefusal] = useState<string>()
  const [otherRetry, setOtherRetry] = useState<string>()
  // It tells this dialog's own request, sent twice, from someone else's.
  const [idempotencyKey] = useState(() => `dashboard-${crypto.getRandomValues(new Uint32Array(4)).join('-')}`)
  const succeeded = run.status === 'succeeded'
  const [choices, setChoices] = useState<Choices>({ failedItems: succeeded || undefined })
  // A choice stays once it is offered, so that a second refusal loses nothing that was typed for the first.
  const [offered, setOffered] = useState({ stepKeys: [] as string[], force: false, keepEvents: !!run.compensations })
  const { definition_id, definition_version } = run
  const current = useLoad(definition_id, (signal) => client.definitions.get(definition_id, { signal })).data?.version
  const dryRun = useLoad(JSON.stringify(choices), (signal) =>
    client.runs.retry(run.run_id, { ...choices, dryRun: true, signal }).catch((error: unknown) => {
      if (error instanceof ApiError && Reflect.get(error.body, 'reason') === 'no_failed_items') return null
      throw error
    }),
  )

  async function retry(form: FormData): Promise<'stay' | undefined> {
    setRefusal(undefined)
    const settled = form.getAll('settle').map((key) => [key, readJsonField(form, `output ${key}`) ?? null])
    try {
      const { run_id } = await client.runs.retry(run.run_id, {
        ...choices,
        idempotencyKey,
        force: form.has('force'),
        keepEvents: form.has('keep') || undefined,
        maxCostUsd: readCeiling(form),
        outputs: settled.length > 0 ? Object.fromEntries(settled) : undefined,
      })
      go(href('runs', run_id))
    } catch (error) {
      if (!(error instanceof ApiError && error.code === 'conflict')) throw error
      const { message, body } = error
      const other: string | undefined = Reflect.get(body, 'run_id')
      setOtherRetry(other)
      if (other) return 'stay'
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

  function choose(changes: Choices): void {
    setChoices({ ...choices, ...changes })
    // Other steps are now at risk, which the engine must name before they can be forced.
    if (!('outputs' in changes)) setOffered({ ...offered, force: false })
  }

  /** The dry run needs to know only which steps are settled, not with what. */
  function settle(key: string, isSettled: boolean): void {
    const { [key]: _, ...others } = choices.outputs ?? {}
    choose({ outputs: isSettled ? { ...others, [key]: null } : others })
  }

  const spent = dollars(run.cost_usd + (run.earlier_cost_usd ?? 0), run.unpriced_model !== undefined) || '$0'
  const budget = run.max_cost_usd ? `${spent} of ${dollars(run.max_cost_usd)} is spent` : undefined
  return (
    <Dialog title="Retry this run" confirm="Retry run" onSubmit={retry} onClose={onClose}>
      <label class="field">
        Begin at
        <select name="from" onChange={(event) => choose({ fromStep: event.currentTarget.value || undefined })}>
          <option value="">{succeeded ? 'no step: only what failed' : 'where it stopped'}</option>
          {reached.map((id) => (
            <option key={id}>{id}</option>
          ))}
        </select>
      </label>
      <label class="check">
        <input
          type="checkbox"
          checked={choices.failedItems}
          onChange={(event) => choose({ failedItems: event.currentTarget.checked || undefined })}
        />
        Run the failed items and branches from their start, and what reads them
      </label>
      {dryRun.data ? (
        <RetryLists preview={dryRun.data} />
      ) : (
        <p role="status">
          {dryRun.error ?? (dryRun.data === null ? NOTHING_TO_REPEAT : 'Working out what it would do…')}
        </p>
      )}
      <label class="field">
        New cost ceiling in dollars, counted from here (optional)
        <input name="ceiling" inputMode="decimal" autocomplete="off" placeholder={budget} />
      </label>
      {current !== undefined && current !== definition_version && (
        <label class="check">
          <input
            type="checkbox"
            name="version"
            onChange={(event) => choose({ version: event.currentTarget.checked ? current : undefined })}
          />{' '}
          Use the current version, v{current}, in place of v{definition_version}
        </label>
      )}
      {offered.keepEvents && (
        <label class="check">
          <input type="checkbox" name="keep" /> Keep the events that it took, although steps were undone
        </label>
      )}
      {otherRetry && (
        <p class="notice tone-waiting" role="alert">
          <span>
            <b>Someone else retried this run first.</b> Nothing that you chose or typed here was used.{' '}
            <a href={href('runs', otherRetry)}>Open their retry</a>
          </span>
        </p>
      )}
      {refusal && (
        <p class="notice tone-waiting" role="alert">
          <span>
            <b>Not retried yet.</b> {refusal}
          </span>
        </p>
      )}
      {offered.stepKeys.map((key) => (
        <UnsafeStep
          key={key}
          stepKey={key}
          settled={Object.hasOwn(choices.outputs ?? {}, key)}
          onSettle={(isSettled) => settle(key, isSettled)}
        />
      ))}
      {offered.force && (
        <label class="check">
          <input type="checkbox" name="force" /> Force: run every unsettled step again, even if it acts twice
        </label>
      )}
    </Dialog>
  )
}
