import { isObject } from '../../common/json.ts'
import type { Json } from '../../common/json-types.ts'
import type { StepError } from '../../wire/steps.ts'
import { words } from '../format.ts'
import { JsonView, TextView } from '../parts/json-view.tsx'
import { LongText } from '../parts/long-text.tsx'
import { toneOf } from '../parts/status.tsx'

/** Stacks are shown as text, since JSON would put each on one line. */
function Details({ label, details }: { label: string; details: Json | undefined }) {
  if (!isObject(details)) return <JsonView label={label} value={details} />
  const { stack, cause, ...members } = details
  const isText = typeof stack === 'string'
  const rest = isText || stack === undefined ? members : { ...members, stack }
  return (
    <>
      {Object.keys(rest).length > 0 && <JsonView label={label} value={rest} />}
      {isText && <TextView label={label === 'Cause' ? 'Stack of the cause' : 'Stack'} text={stack} />}
      {cause !== undefined && <Details label="Cause" details={cause} />}
    </>
  )
}

export function Failure({ error }: { error: StepError | undefined }) {
  if (!error) return null
  return (
    <>
      <p class={`notice ${toneOf(error.class === 'cancelled' ? 'cancelled' : 'failed')}`}>
        <span>
          <b>{words(error.class)}:</b> <LongText text={error.message} />
        </span>
      </p>
      <Details label="Details" details={error.details} />
    </>
  )
}
