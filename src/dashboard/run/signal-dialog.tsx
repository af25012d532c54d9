import { useState } from 'preact/hooks'
import type { Wait } from '../../wire/runs.ts'
import { count } from '../format.ts'
import { Dialog, JsonField, readJsonField } from '../parts/dialog.tsx'
import { announce } from '../parts/notices.tsx'
import { useClient } from '../session.ts'

const OUTCOMES = {
  delivered: 'The event was delivered.',
  parked: 'The run is not waiting for that event now, and keeps it until it is.',
  duplicate: 'The run already has that event.',
}

export interface Addressees {
  /** Those that were open when the dialog was, so that an approval meant for one never ends the next. */
  waits: Pick<Wait, 'step_key' | 'event' | 'key'>[]
  /** With no wait open, any name can be typed. */
  suggestions?: string[]
}

interface SignalDialogProps extends Addressees {
  runId: string
  onClose(): void
}

const nameOf = ({ step_key, key }: Pick<Wait, 'step_key' | 'key'>): string =>
  key ? `${step_key} (key ${key})` : step_key

export function SignalDialog({ runId, waits, suggestions = [], onClose }: SignalDialogProps) {
  const client = useClient()
  const [eventId] = useState(() => crypto.randomUUID())
  const seen = Map.groupBy(waits, ({ step_key }) => step_key)
  const only = seen.size === 1 ? waits[0] : undefined
  const [stepKey, setStepKey] = useState(only?.step_key)
  const choices = seen.get(stepKey ?? '')?.map(({ event }) => event) ?? []
  async function send(form: FormData): Promise<void> {
    const payload = readJsonField(form, 'payload') ?? null
    const signal = { event: String(form.get('event')), payload, eventId, stepKey }
    announce(OUTCOMES[(await client.runs.signal(runId, signal)).outcome])
  }
  const options = (seen.size > 0 ? choices : suggestions).map((name) => (
    <option key={name} value={name}>
      {name}
    </option>
  ))
  return (
    <Dialog title="Send an event to this run" confirm="Send" onSubmit={send} onClose={onClose}>
      {seen.size === 0 && <p>No wait is open. The event goes to the first one that asks for it.</p>}
      {only && (
        <p>
          It goes to the wait <b>{nameOf(only)}</b>, and to no other.
        </p>
      )}
      {seen.size > 1 && (
        <label class="field">
          Wait
          <select required onChange={(event) => setStepKey(event.currentTarget.value)}>
            <option value="">Choose one of {count(seen.size)}</option>
            {[...seen].map(([key, [wait]]) => (
              <option key={key} value={key}>
                {wait && nameOf(wait)}
              </option>
            ))}
          </select>
        </label>
      )}
      <label class="field" for="event">
        Event
        {seen.size > 0 ? (
          <select id="event" name="event">
            {options}
          </select>
        ) : (
          <>
            <input id="event" name="event" list="events" required spellcheck={false} autocapitalize="off" />
            <datalist id="events">{options}</datalist>
          </>
        )}
      </label>
      <JsonField name="payload" label="Payload" />
    </Dialog>
  )
}
