import { useState } from 'preact/hooks'
import { DAY_MS } from '../common/limits.ts'
import { KEY_SCOPES } from '../wire/keys.ts'
import type { ApiKey, CreatedKey, KeyScope } from '../wire/operations.ts'
import { useNow } from './attention.ts'
import { counted } from './format.ts'
import { useLoad } from './load.ts'
import { useTitle } from './navigation.ts'
import { Dialog, Opener, readNames } from './parts/dialog.tsx'
import { Await, announce, Empty } from './parts/notices.tsx'
import { RemoveButton } from './parts/remove-button.tsx'
import { Badge } from './parts/status.tsx'
import { Ago, CopyButton, Table } from './parts/text.tsx'
import { useClient, useMe } from './session.ts'

const LIFETIMES_IN_DAYS = [1, 7, 30, 90, 365]

const ALLOWS: Record<KeyScope, string> = {
  read: 'see runs, definitions and settings',
  write: 'publish definitions; change hooks and schedules',
  execute: 'start, signal, cancel and retry runs',
  worker: 'take steps and report on them',
  admin: 'make keys, add endpoints and erase data',
}

function CreateDialog({ onCreated, onClose }: { onCreated(key: CreatedKey): void; onClose(): void }) {
  const { keys } = useClient()
  const me = useMe()
  async function create(form: FormData): Promise<void> {
    const scopes = KEY_SCOPES.filter((scope) => form.has(scope))
    if (scopes.length === 0) throw new Error('Choose at least one scope.')
    const days = Number(form.get('days'))
    const expiresAt = days ? new Date(Date.now() + days * DAY_MS).toISOString() : undefined
    onCreated(
      await keys.create({
        scopes,
        expiresAt,
        definitions: readNames(form, 'definitions'),
        pools: readNames(form, 'pools'),
      }),
    )
  }
  return (
    <Dialog title="Create a key" confirm="Create key" onSubmit={create} onClose={onClose}>
      {KEY_SCOPES.map((scope) => (
        <label key={scope} class="check">
          <input type="checkbox" name={scope} defaultChecked={scope === 'read'} />
          <span>
            <b>{scope}</b> <span class="soft">{ALLOWS[scope]}</span>
          </span>
        </label>
      ))}
      <label class="field">
        Expires
        <select name="days">
          <option value="">{me.expires_at ? 'When your own key does' : 'Never'}</option>
          {LIFETIMES_IN_DAYS.map((days) => (
            <option key={days} value={days}>
              In {counted(days, 'day')}
            </option>
          ))}
        </select>
      </label>
      {(['definitions', 'pools'] as const).map((limit) => (
        <label key={limit} class="field">
          Only these {limit}
          <input
            name={limit}
            placeholder={me[limit]?.join(', ') ?? 'All, or a list: a, b'}
            spellcheck={false}
            autocapitalize="off"
          />
        </label>
      ))}
    </Dialog>
  )
}

function NewKey({ created: { key }, onDone }: { created: CreatedKey; onDone(): void }) {
  return (
    <section class="card inset stack" aria-label="New key">
      <h2>Copy the new key now. It is never shown again.</h2>
      <p class="run-id">
        <code>{key}</code>
        <CopyButton label="Copy the key" text={() => key} />
      </p>
      <button type="button" class="button small" onClick={onDone}>
        Hide it
      </button>
    </section>
  )
}

function KeyRow({ apiKey, onRevoked }: { apiKey: ApiKey; onRevoked(): void }) {
  const { keys } = useClient()
  const { key_id, scopes, definitions, pools, created_at, expires_at } = apiKey
  const isOwn = useMe().key_id === key_id
  const now = useNow(expires_at !== undefined)
  async function revoke(): Promise<void> {
    await keys.revoke(key_id)
    announce('Revoked. It stops working within 30 seconds.')
    onRevoked()
  }
  return (
    <tr>
      <td class="status">
        <Badge state={expires_at && Date.parse(expires_at) <= now ? 'expired' : 'active'} />
      </td>
      <td class="name">
        <b>{scopes.join(', ')}</b>
        {isOwn && <span class="tag">yours</span>}
        <small class="mono">{key_id}</small>
        {definitions && <small>definitions: {definitions.join(', ')}</small>}
        {pools && <small>pools: {pools.join(', ')}</small>}
      </td>
      <td class="soft">
        <Ago time={created_at} />
      </td>
      <td class="soft">{expires_at ? <Ago time={expires_at} /> : 'never expires'}</td>
      <td class="controls">
        <div class="actions">
          <RemoveButton verb="Revoke" noun="key" onRemove={revoke}>
            <code>{key_id}</code> stops working for good, and so do the run tokens that it made.
            {isOwn && ' You are signed in with it.'}
          </RemoveButton>
        </div>
      </td>
    </tr>
  )
}

/** Whoever may list keys may also make and revoke them. */
export function Keys() {
  useTitle('Keys')
  const client = useClient()
  const [created, setCreated] = useState<CreatedKey>()
  const loaded = useLoad('keys', (signal) => client.keys.list({ signal }), { poll: true, revision: created })
  return (
    <>
      <header class="heading">
        <h1>Keys</h1>
        <div class="actions">
          <Opener label="Create a key" primary>
            {(close) => <CreateDialog onCreated={setCreated} onClose={close} />}
          </Opener>
        </div>
      </header>
      {created && <NewKey created={created} onDone={() => setCreated(undefined)} />}
      <Await loaded={loaded}>
        {({ keys }) =>
          keys.length === 0 ? (
            <Empty title="No keys">Give each service a key of its own, with only the scopes that it needs.</Empty>
          ) : (
            <Table name="keys" columns={['Status', 'Key', 'Created', 'Expires', 'Actions']}>
              {keys
                .toSorted((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at))
                .map((key) => (
                  <KeyRow key={key.key_id} apiKey={key} onRevoked={loaded.reload} />
                ))}
            </Table>
          )
        }
      </Await>
    </>
  )
}
