import type { Hook, HookDeliveries, HookDelivery } from '../wire/operations.ts'
import { counted, localTime } from './format.ts'
import { useLoad } from './load.ts'
import { href, useTitle } from './navigation.ts'
import { Await, Empty, Notice } from './parts/notices.tsx'
import { Badge, type State } from './parts/status.tsx'
import { Ago, CopyButton, RunLink, Table } from './parts/text.tsx'
import { useClient } from './session.ts'

/** Each costs a request at every poll. */
const HOOKS_WITH_DELIVERIES = 20
const DELIVERIES_IN_LIST = 5

const STATES: Record<HookDelivery['outcome'], State> = {
  started: 'accepted',
  delivered: 'accepted',
  parked: 'accepted',
  duplicate: 'repeated',
  ignored: 'ignored',
  unusable: 'unusable',
  failed: 'failed',
}

function Result({ delivery: { outcome, run_id, event, message } }: { delivery: HookDelivery }) {
  if (run_id) {
    return (
      <>
        {outcome === 'started' ? 'Started' : 'Had already started'} <RunLink runId={run_id} />
      </>
    )
  }
  if (!event) return message
  return (
    <>
      <code>{event}</code> {outcome === 'delivered' && 'reached a run'}
      {outcome === 'parked' && <a href={href('events', undefined, { event })}>was parked</a>}
      {outcome === 'duplicate' && 'had already been sent'}
    </>
  )
}

function Deliveries({ log: { deliveries, refused }, limit }: { log: HookDeliveries; limit?: number }) {
  return (
    <>
      {refused.map(({ message, count, first_at, last_at }) => (
        <Notice key={message} tone="failed">
          {counted(count, 'call')} refused since {localTime(first_at)}, the last <Ago time={last_at} />. {message}
        </Notice>
      ))}
      {deliveries.length === 0 ? (
        <p class="card inset soft">No signed delivery has come in the last 7 days.</p>
      ) : (
        <Table name="deliveries" columns={['Outcome', 'Result', 'Delivery id', 'Received']}>
          {deliveries.slice(0, limit).map((delivery, index) => (
            <tr key={`${delivery.at} ${index}`}>
              <td class="status">
                <Badge state={STATES[delivery.outcome]} />
              </td>
              <td class="name">
                <Result delivery={delivery} />
              </td>
              <td class="mono soft">{delivery.delivery_id}</td>
              <td class="soft">
                <Ago time={delivery.at} />
              </td>
            </tr>
          ))}
        </Table>
      )}
    </>
  )
}

function Summary({ hook: { path, verify, start, event, when } }: { hook: Hook }) {
  const url = location.origin + path
  return (
    <div class="soft">
      <p class="run-id">
        <code>{url}</code>
        <CopyButton label="Copy the URL" text={() => url} />
      </p>
      <p>
        Checks <code>{verify.scheme}</code>
        {verify.rotating && ' with either of two secrets'}, and {start ? 'starts' : 'sends'}{' '}
        <code>{start?.definition_id ?? event}</code>
        {when && ' if its guard holds'}.
      </p>
    </div>
  )
}

export function HookPage({ id }: { id: string }) {
  useTitle(id)
  const { hooks } = useClient()
  const load = (signal: AbortSignal) => Promise.all([hooks.get(id, { signal }), hooks.deliveries(id, { signal })])
  const loaded = useLoad(id, load, { poll: true })
  return (
    <>
      <h1>{id}</h1>
      <Await loaded={loaded}>
        {([hook, log]) => (
          <>
            <Summary hook={hook} />
            <Deliveries log={log} />
          </>
        )}
      </Await>
    </>
  )
}

export function Hooks() {
  useTitle('Hooks')
  const client = useClient()
  async function load(signal: AbortSignal): Promise<{ hook: Hook; log?: HookDeliveries }[]> {
    const { hooks } = await client.hooks.list({ signal })
    const first = hooks.slice(0, HOOKS_WITH_DELIVERIES)
    const logs = await Promise.all(first.map(({ name }) => client.hooks.deliveries(name, { signal })))
    return hooks.map((hook, index) => ({ hook, log: logs[index] }))
  }
  const loaded = useLoad('hooks', load, { poll: true })
  return (
    <>
      <h1>Hooks</h1>
      <Await loaded={loaded}>
        {(hooks) =>
          hooks.length === 0 ? (
            <Empty title="No hooks">
              Add one with <code>stepward hooks put</code> or <code>client.hooks.put</code>.
            </Empty>
          ) : (
            hooks.map(({ hook, log }) => (
              <section key={hook.name} class="stack hook" aria-label={hook.name}>
                <header class="heading">
                  <h2>{hook.name}</h2>
                  <a href={href('hooks', hook.name)}>All its latest deliveries</a>
                </header>
                <Summary hook={hook} />
                {log && <Deliveries log={log} limit={DELIVERIES_IN_LIST} />}
              </section>
            ))
          )
        }
      </Await>
    </>
  )
}
