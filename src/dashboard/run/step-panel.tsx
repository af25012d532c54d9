/** The details of the selected node, container, attempt or span. */
import { type ComponentChildren, Fragment } from 'preact'
import { type Position, parentOf } from '../../definition/plan.ts'
import { eventsOf } from '../../definition/tree.ts'
import type { Client } from '../../sdk/client/client.ts'
import { sleep, systemRuntime } from '../../sdk/runtime.ts'
import type { Attempt, MemberCounts, Wait } from '../../wire/runs.ts'
import type { Usage } from '../../wire/steps.ts'
import { count, dollars, localTime, words } from '../format.ts'
import { factsOfNode } from '../graph/kinds.ts'
import { useLoad } from '../load.ts'
import { Icon } from '../parts/icon.tsx'
import { JsonView } from '../parts/json-view.tsx'
import { Await } from '../parts/notices.tsx'
import { Badge, type State } from '../parts/status.tsx'
import { Facts, RunLink, StepLink, sentenceOf } from '../parts/text.tsx'
import { useClient } from '../session.ts'
import { SendButton } from './event-sender.tsx'
import { Failure } from './failure.tsx'
import { byState } from './marks.ts'
import { Panel } from './panel.tsx'
import { fullName, type Row } from './row.ts'
import { causeOf } from './rows.ts'

/** Holding an arrow key passes over many rows, and only the one that it stops on needs its values. */
const DEBOUNCE_MS = 80

async function withValues(client: Client, wanted: Attempt, signal: AbortSignal): Promise<Attempt> {
  await sleep(systemRuntime, DEBOUNCE_MS, signal)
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

function describeMembers({ total, ended, failed, cancelled, stopped }: MemberCounts): string {
  const cutShort = [cancelled && `${count(cancelled)} cancelled`, stopped && `${count(stopped)} stopped`]
  return [`${count(ended)} of ${count(total)} ended`, `${count(failed)} failed`, ...cutShort].filter(Boolean).join(', ')
}

function factsOf(row: Row): Record<string, ComponentChildren> {
  const { attempt, span, progress, child, startedAt, endedAt, state } = row
  const members = progress?.members
  return {
    status: <Badge state={state} />,
    undoes: !span && row.step.position.isCompensation && parentOf(row.step)?.key,
    attempt: attempt && attempt.kind !== 'wait' && String(attempt.attempt + 1),
    effect: attempt?.effect === 'at_most_once' && 'at most once',
    result: attempt?.settled
      ? 'settled by hand: a person gave this output in a retry'
      : attempt?.kept && 'kept from the run that this one retries',
    'child run': attempt?.child_run_id && <RunLink runId={attempt.child_run_id} />,
    'held up': child?.waiting_on && sentenceOf(child.waiting_on),
    members: members && describeMembers(members),
    [row.step.node.kind === 'switch' ? 'branch taken' : 'ended by']: progress?.branch,
    rounds: progress?.exhausted && 'ran out before its until held',
    started: startedAt && localTime(startedAt),
    ended: endedAt && localTime(endedAt),
    worker: attempt?.suspended
      ? 'given up until one of its steps ends'
      : attempt?.lease_owner && <code>{attempt.lease_owner}</code>,
    model: span?.model,
    tokens: describeUsage((attempt ?? span)?.usage),
    [row.made ? 'cost with its steps' : 'cost']: dollars(row.cost, row.costIsPartial),
  }
}

/** The node's steps in all items and rounds. Each button shows the next step that is in its state. */
function Instances({ rows, shown, onSelect }: { rows: Row[]; shown: Row; onSelect(rowId: string): void }) {
  return (
    <div>
      <h3>In all items and rounds</h3>
      <p class="actions instances">
        {byState(rows).map(([state, group]) => {
          const next = group[(group.indexOf(shown) + 1) % group.length] as Row
          return (
            <button key={state} type="button" class="button small" onClick={() => onSelect(next.id)}>
              {count(group.length)} {words(state)}
            </button>
          )
        })}
      </p>
    </div>
  )
}

/** Of a wait, or of the waits in a child run. A run lists only its first thousand, so a wait's own come from its node. */
function SendToWait({ row: { step, state, child }, waits }: { row: Row; waits: Wait[] }) {
  const own = step.node.kind === 'wait_event' && state === 'waiting' ? eventsOf(step.node) : []
  const open = child
    ? waits.filter(({ step_key }) => step_key.startsWith(`${step.key}/`))
    : own.map((event) => ({ step_key: step.key, event }))
  return open.length > 0 ? <SendButton label={child ? 'Send to this child' : 'Send to this wait'} waits={open} /> : null
}

interface StepPanelProps {
  position: Position
  /** Absent for a node that has no attempt to show. It is then in `state`. */
  row: Row | undefined
  state: State
  /** The node's steps, one in each item or round. */
  instances: Row[]
  /** Those that are open in the run's tree. */
  waits: Wait[]
  onSelect(rowId: string | undefined): void
}

export function StepPanel({ position: { node, fromCode }, row, state, instances, waits, onSelect }: StepPanelProps) {
  const close = (
    <button type="button" class="button plain small" title="Back to the run" onClick={() => onSelect(undefined)}>
      <Icon name="close" />
    </button>
  )
  const { attempt, span, progress } = row ?? {}
  const cause = row && !progress?.error ? causeOf(row) : undefined
  const failedAt = cause && <StepLink stepKey={cause.step.key} onShow={() => onSelect(cause.id)} />
  // Of a step from code that a retry has kept, only the kind is known.
  const isDescribed = !span && !(fromCode && attempt?.kept)
  const facts = row ? factsOf(row) : { status: <Badge state={state} /> }
  return (
    <Panel title={row ? fullName(row) : node.id} action={close}>
      {row && !span && instances.length > 1 && <Instances rows={instances} shown={row} onSelect={onSelect} />}
      <Facts facts={span ? facts : { ...facts, 'failed at': failedAt, ...(isDescribed && factsOfNode(node)) }} />
      <Fragment key={row?.id}>
        {row && <SendToWait row={row} waits={waits} />}
        {row?.previous && <h3>The attempt before</h3>}
        <Failure error={(row?.previous?.attempt ?? attempt ?? cause?.attempt ?? cause?.progress ?? progress)?.error} />
        {attempt && <AttemptValues attempt={attempt} />}
        <JsonView label="Error" value={span?.error} />
        <JsonView label="Input" value={span?.input} />
        <JsonView label="Output" value={span?.output} />
        <JsonView label="Attributes" value={span?.attributes} />
        {isDescribed && (
          <details open={!attempt}>
            <summary>{fromCode ? 'As its body asked for it' : 'As defined'}</summary>
            <JsonView label="Step" value={node} />
          </details>
        )}
      </Fragment>
    </Panel>
  )
}
