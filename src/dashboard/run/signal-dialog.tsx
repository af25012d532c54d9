import { useState } from 'preact/hooks'
import type { Wait } from '../../wire/runs.ts'
import { Dialog, JsonField, readJsonField } from '../parts/dialog.tsx'
import { announce } from '../parts/notices.tsx'
import { useClient } from '../session.ts'

const OUTCOMES = {
  delivered: 'The event was delivered.',
  parked: 'The run is not waiting for that event now, and keeps it until it is.',
  duplicate: 'The run already has that event.',
}

interface SignalDialogProps {
  runId: string
  /** What the run waits for now. With nothing, any name can be typed. */
  waits: Wait[]
  suggestions: string[]
  onClose(): void
}

export function SignalDialog({ runId, waits, suggestions, onClose }: SignalDialogProps) {
  const client = useClient()
  const [{ eventId, seen }] = useState(() => ({ eventId: crypto.randomUUID(), seen: waits }))
  const choices = seen.map(({ event }) => event)
  async function send(form: FormData): Promise<void> {
    // An approval meant for one wait must not end the next.
    if (seen[0] && seen[0].step_key !== waits[0]?.step_key) {
      throw new Error(`The run no longer waits at ${seen[0].step_key}. Close this and look at it again.`)
    }
    const signal = { event: String(form.get('event')), payload: readJsonField(form, 'payload') ?? null, eventId }
    announce(OUTCOMES[(await client.runs.signal(runId, signal)).outcome])
  }
  const options = (choices.length > 0 ? choices : suggestions).map((name) => (
    <option key={name} value={name}>
      {name}
    </option>
  ))
  return (
    <Dialog title="Send an event to this run" confirm="Send" onSubmit={send} onClose={onClose}>
      <label class="field" for="event">
        Event
        {choices.length > 0 ? (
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
