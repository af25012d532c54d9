/** The panel beside the timeline: the run's own data, or that of the selected node, attempt or span. */
import type { ComponentChildren } from 'preact'
import { useState } from 'preact/hooks'
import { jsonBytes } from '../../common/json.ts'
import type { Plan } from '../../engine/plan.ts'
import type { Client } from '../../sdk/client/client.ts'
import { WaitTimeoutError } from '../../sdk/errors.ts'
import { sleep, systemRuntime } from '../../sdk/runtime.ts'
import { type Attempt, CORRELATION_FIELDS, type Run } from '../../wire/runs.ts'
import type { Usage } from '../../wire/steps.ts'
import { count, dollars, localTime, words } from '../format.ts'
import { useLoad } from '../load.ts'
import { href } from '../navigation.ts'
import { Icon } from '../parts/icon.tsx'
import { JsonView } from '../parts/json-view.tsx'
import { Await } from '../parts/notices.tsx'
import { Badge } from '../parts/status.tsx'
import { Facts, RunLink } from '../parts/text.tsx'
import { useClient } from '../session.ts'
import { Compensations } from './compensations.tsx'
import { Failure } from './failure.tsx'
import type { Row } from './rows.ts'

const SMALL_BYTES = 65_536
/** Holding an arrow key passes over many rows, and only the one that it stops on needs its values. */
const SETTLE_MS = 80

function Panel({
  title,
  action,
  children,
}: {
  title: string
  action?: ComponentChildren
  children: ComponentChildren
}) {
  return (
    <section class={action ? 'card inspector sheet' : 'card inspector'} aria-label="Details">
      <header class="card-heading">
        <h2>{title}</h2>
        {action}
      </header>
      <div class="inset stack">{children}</div>
    </section>
  )
}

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

export function RunPanel({ run }: { run: Run }) {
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
      <Compensations run={run} />
      <RunValues run={run} />
      <Facts facts={{ ...Object.fromEntries(correlation), ...ids }} />
    </Panel>
  )
}

async function withValues(client: Client, wanted: Attempt, signal: AbortSignal): Promise<Attempt> {
  await sleep(systemRuntime, SETTLE_MS, signal)
  let cursor: string | undefined
  do {
    const { attempts, page } = await client.runs.get(wanted.run_id, { stepKey: wanted.step_key, cursor, signal })
    const found = attempts.find(({ span_id }) => span_id === wanted.span_id)
    if (found) return found
    cursor = page.next_cursor
  } while (cursor)
  return wanted
}

function AttemptValues({ attempt }: { attempt: Attempt }) {
  const client = useClient()
  const loaded = useLoad(attempt.span_id, (signal) => withValues(client, attempt, signal), {
    revision: attempt.ended_at,
  })
  return (
    <Await loaded={loaded}>
      {({ input, output }) => (
        <>
          <JsonView label="Input" value={input} />
          <JsonView label="Output" value={output} />
        </>
      )}
    </Await>
  )
}

function describeUsage(usage: Usage | Usage[] | undefined): string {
  const describe = ({ model, input_tokens = 0, output_tokens = 0 }: Usage): string =>
    `${count(input_tokens)} in, ${count(output_tokens)} out${model ? `\n${model}` : ''}`
  return [usage ?? []].flat().map(describe).join('\n')
}

function factsOf(row: Row): Record<string, ComponentChildren> {
  const { attempt, span, progress, startedAt, endedAt, state } = row
  const members = progress?.members
  return {
    status: <Badge state={state} />,
    attempt: attempt && attempt.kind !== 'wait' && String(attempt.attempt + 1),
    effect: attempt?.effect === 'at_most_once' && 'at most once',
    result: attempt?.kept && 'kept from the run that this one retries',
    'child run': attempt?.child_run_id && <RunLink runId={attempt.child_run_id} />,
    members: members && `${count(members.ended)} of ${count(members.total)} ended, ${count(members.failed)} failed`,
    rounds: progress?.exhausted && 'ran out before its until held',
    started: startedAt && localTime(startedAt),
    ended: endedAt && localTime(endedAt),
    worker: attempt?.lease_owner && <code>{attempt.lease_owner}</code>,
    model: span?.model,
    tokens: describeUsage((attempt ?? span)?.usage),
    cost: dollars(row.cost, row.costIsPartial),
  }
}

interface StepPanelProps {
  plan: Plan
  nodeId: string
  /** Absent for a node that the run has not reached. */
  row: Row | undefined
  onClose(): void
}

export function StepPanel({ plan, nodeId, row, onClose }: StepPanelProps) {
  const close = (
    <button type="button" class="button plain small" title="Back to the run" onClick={onClose}>
      <Icon name="close" />
    </button>
  )
  const { attempt, span, progress } = row ?? {}
  return (
    <Panel title={row?.label ?? nodeId} action={close}>
      <Facts facts={row ? factsOf(row) : { status: <Badge state="not_reached" /> }} />
      <Failure error={(attempt ?? progress)?.error} />
      {attempt && <AttemptValues attempt={attempt} />}
      <JsonView label="Error" value={span?.error} />
      <JsonView label="Input" value={span?.input} />
      <JsonView label="Output" value={span?.output} />
      <JsonView label="Attributes" value={span?.attributes} />
      {!span && (
        <details open={!attempt}>
          <summary>As defined</summary>
          <JsonView label="Step" value={plan.position(nodeId).node} />
        </details>
      )}
    </Panel>
  )
}
