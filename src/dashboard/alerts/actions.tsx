import { useState } from 'preact/hooks'
import { ALERT_TYPES, type Alert, type AlertType, DEFAULT_UNCLAIMED_AFTER_MS } from '../../wire/alerts.ts'
import { ActionButton } from '../parts/action-button.tsx'
import { Allowed } from '../parts/allowed.tsx'
import { Dialog, Opener, readNames } from '../parts/dialog.tsx'
import { RemoveButton } from '../parts/remove-button.tsx'
import { CopyButton } from '../parts/text.tsx'
import { useClient } from '../session.ts'

const FIRST_TYPES: AlertType[] = ['run.failed', 'run.timed_out', 'compensation.failed']

const newSecret = (): string => `whsec_${btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))))}`

interface AlertDialogProps {
  /** Left out for a new one. */
  alert?: Alert
  onChange(): void
  onClose(): void
}

export function AlertDialog({ alert, onChange, onClose }: AlertDialogProps) {
  const { alerts } = useClient()
  const [format, setFormat] = useState(alert?.format ?? 'json')
  const [secret, setSecret] = useState(() => (alert ? '' : newSecret()))
  const unchanged = alert && 'Leave it empty to keep it'

  async function save(form: FormData): Promise<void> {
    const text = (field: string): string | undefined => String(form.get(field) ?? '').trim() || undefined
    const name = alert?.name ?? text('name') ?? ''
    const on = form.getAll('on') as AlertType[]
    if (on.length === 0) throw new Error('Choose at least one thing to be told of.')
    if (!alert && (await alerts.list()).alerts.some((other) => other.name === name))
      throw new Error(`There is an alert named ${name} already.`)
    const definitions = readNames(form, 'definitions')
    const unclaimedAfterMs = Math.round(Number(text('unclaimed')) * 1_000)
    await alerts.put(name, { on, url: text('url'), secret: text('secret'), format, definitions, unclaimedAfterMs })
    onChange()
  }

  return (
    <Dialog title={alert ? `Edit ${alert.name}` : 'New alert'} confirm="Save alert" onSubmit={save} onClose={onClose}>
      {!alert && (
        <label class="field">
          Name
          <input name="name" required autocomplete="off" placeholder="on-call" />
        </label>
      )}
      <fieldset class="alert-types">
        <legend>Tell of</legend>
        {ALERT_TYPES.map((type) => (
          <label key={type} class="check">
            <input type="checkbox" name="on" value={type} defaultChecked={(alert?.on ?? FIRST_TYPES).includes(type)} />
            {type}
          </label>
        ))}
      </fieldset>
      <label class="field">
        Receiver
        <select value={format} onChange={(event) => setFormat(event.currentTarget.value as Alert['format'])}>
          <option value="json">A webhook of yours (signed JSON)</option>
          <option value="slack">A Slack incoming webhook</option>
        </select>
      </label>
      <label class="field">
        Address
        <input name="url" type="url" required={format !== alert?.format} autocomplete="off" placeholder={unchanged} />
      </label>
      {format === 'json' && (
        <div class="alert-secret">
          <label class="field">
            Secret (it is never shown again)
            <input
              name="secret"
              class="mono"
              value={secret}
              autocomplete="off"
              spellcheck={false}
              placeholder={unchanged}
              onInput={(event) => setSecret(event.currentTarget.value)}
            />
          </label>
          {secret && <CopyButton label="Copy the secret" text={() => secret} />}
        </div>
      )}
      <label class="field">
        Only these definitions
        <input name="definitions" defaultValue={alert?.definitions?.join(', ')} placeholder="All, or a list: a, b" />
      </label>
      <label class="field">
        Seconds until a step or an event is unclaimed
        <input
          name="unclaimed"
          type="number"
          required
          min={10}
          step="any"
          defaultValue={(alert?.unclaimed_after_ms ?? DEFAULT_UNCLAIMED_AFTER_MS) / 1_000}
        />
      </label>
    </Dialog>
  )
}

export function AlertActions({ alert, onChange, onDelete }: { alert: Alert; onChange(): void; onDelete(): void }) {
  const { alerts } = useClient()
  const { name } = alert
  async function sendTest(): Promise<void> {
    const { failure } = await alerts.test(name)
    onChange()
    if (failure) throw new Error(failure)
  }
  return (
    <div class="actions">
      <Allowed to="testAlert">
        <ActionButton label="Send a test" done="The test message was delivered." onAct={sendTest} />
      </Allowed>
      <Allowed to="putAlert">
        <Opener label="Edit">{(close) => <AlertDialog alert={alert} onChange={onChange} onClose={close} />}</Opener>
      </Allowed>
      <Allowed to="deleteAlert">
        <RemoveButton noun="alert" name={name} onRemove={() => alerts.delete(name).then(onDelete)}>
          It posts no more messages, including those that are pending.
        </RemoveButton>
      </Allowed>
    </div>
  )
}
