import { useState } from 'preact/hooks'
import { jsonBytes } from '../../common/json.ts'
import { WaitTimeoutError } from '../../sdk/errors.ts'
import { CORRELATION_FIELDS, type Run } from '../../wire/runs.ts'
import { words } from '../format.ts'
import { useLoad } from '../load.ts'
import { href } from '../navigation.ts'
import { JsonView } from '../parts/json-view.tsx'
import { Await } from '../parts/notices.tsx'
import { Facts } from '../parts/text.tsx'
import { useClient } from '../session.ts'
import { Compensations } from './compensations.tsx'
import { Panel } from './panel.tsx'

const SMALL_BYTES = 65_536

function RunValues({ run: { run_id, status, cursor } }: { run: Run }) {
  const client = useClient()
  // Small values are read again at each node. Large ones are read when the run ends, or when asked for.
  const [frozenAt, freeze] = useState<number>()
  async function load(signal: AbortSignal): Promise<Run> {
    const run = await client.runs.wait(run_id, { timeoutMs: 0, signal }).catch((error: unknown) => {
      if (error instanceof WaitTimeoutError) return error.run
      throw error
    })
    if (jsonBytes(run, SMALL_BYTES) > SMALL_BYTES) freeze(frozenAt ?? cursor.index)
    return run
  }
  const loaded = useLoad(run_id, load, { revision: `${status} ${frozenAt ?? cursor.index}` })
  return (
    <Await loaded={loaded}>
      {({ input, output, state }) => (
        <>
          <JsonView label="Input" value={input} />
          <JsonView label="Output" value={output} />
          <JsonView label="State" value={Object.keys(state ?? {}).length > 0 ? state : undefined} />
          {status === 'running' && frozenAt !== undefined && (
            <button type="button" class="button small" onClick={loaded.reload}>
              Refresh state
            </button>
          )}
        </>
      )}
    </Await>
  )
}

export function RunPanel({ run, onShow }: { run: Run; onShow(stepKey: string): void }) {
  const correlation = CORRELATION_FIELDS.map((field) => {
    const value = run.correlation[field]
    return [words(field), value && <a href={href('runs', undefined, { [field]: value })}>{value}</a>]
  })
  const ids = {
    'idempotency key': run.idempotency_key && <code>{run.idempotency_key}</code>,
    'trace id': <code>{run.trace_id}</code>,
  }
  return (
    <Panel title="Run">
      <Compensations run={run} onShow={onShow} />
      <RunValues run={run} />
      <Facts facts={{ ...Object.fromEntries(correlation), ...ids }} />
    </Panel>
  )
}
