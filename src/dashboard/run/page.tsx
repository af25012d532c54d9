import { useEffect, useMemo, useState } from 'preact/hooks'
import { Plan } from '../../engine/plan.ts'
import type { Client } from '../../sdk/client/client.ts'
import { retryIdOf } from '../../wire/retry-id.ts'
import type { Run } from '../../wire/runs.ts'
import { words } from '../format.ts'
import { Graph } from '../graph/graph.tsx'
import { useLoad } from '../load.ts'
import { href, route, useTitle } from '../navigation.ts'
import { Await, Loading } from '../parts/notices.tsx'
import { Badge, stateOfRun } from '../parts/status.tsx'
import { CopyButton } from '../parts/text.tsx'
import { useClient } from '../session.ts'
import { Actions } from './actions.tsx'
import { NotUndone } from './compensations.tsx'
import { useRun } from './follow.ts'
import type { Snapshot } from './history.ts'
import { RunPanel, StepPanel } from './inspector.tsx'
import { marksOf } from './marks.ts'
import { arrange, leadingRow } from './rows.ts'
import { Figures, Situation } from './summary.tsx'
import { Timeline } from './timeline.tsx'

/** A node of the graph, which follows its latest attempt, or one row of the timeline. */
type Selection = { nodeId: string } | { rowId: string }

async function findRetry(client: Client, run: Run, signal: AbortSignal): Promise<Run | undefined> {
  if (run.status === 'running' || run.parent_run_id) return undefined
  return (await client.runs.get(retryIdOf(run.run_id), { limit: 1, values: false, signal })).run
}

function RunView({ snapshot, plan }: { snapshot: Snapshot; plan: Plan }) {
  const client = useClient()
  const { run, steps } = snapshot
  const state = stateOfRun(run)
  useTitle(`${run.definition_id}: ${words(state)}`)
  const retry = useLoad(run.status, (signal) => findRetry(client, run, signal)).data
  const rows = useMemo(() => arrange(plan, snapshot), [plan, snapshot])
  const marks = useMemo(() => marksOf(rows, steps), [rows, steps])
  const [selection, select] = useState<Selection>()
  const { rowId, nodeId: pickedNode }: { rowId?: string; nodeId?: string } = selection ?? {}
  const row = useMemo(
    () => rows.byId.get(rowId ?? pickedNode ?? '') ?? leadingRow(rows.ofNode.get(pickedNode ?? '')),
    [rows, rowId, pickedNode],
  )
  const nodeId = pickedNode ?? row?.nodeId

  useEffect(() => {
    function clear({ key }: KeyboardEvent): void {
      if (key === 'Escape' && !document.querySelector('dialog[open]')) select(undefined)
    }
    addEventListener('keydown', clear)
    return () => removeEventListener('keydown', clear)
  }, [])

  return (
    <>
      <header class="heading">
        <div>
          <h1>
            {run.definition_id}
            <a class="tag" href={href('definitions', run.definition_id, { version: String(run.definition_version) })}>
              v{run.definition_version}
            </a>
            <span aria-live="polite">
              <Badge state={state} />
            </span>
          </h1>
          <p class="mono soft run-id">
            {run.run_id} <CopyButton label="Copy the run id" text={() => run.run_id} />
          </p>
        </div>
        <div class="actions">
          <Actions snapshot={snapshot} plan={plan} retry={retry} />
        </div>
      </header>
      <Situation snapshot={snapshot} />
      <NotUndone run={run} />
      <Figures snapshot={snapshot} retry={retry} />
      <Graph
        body={plan.body}
        marks={marks}
        current={run.cursor.step_key}
        selected={nodeId}
        onSelect={(id) => select(id === nodeId ? undefined : { nodeId: id })}
      />
      <div class="run-columns">
        <Timeline
          snapshot={snapshot}
          rows={rows}
          selected={row}
          onSelect={(id) => select(id ? { rowId: id } : undefined)}
        />
        {nodeId && <StepPanel key={row?.id} plan={plan} nodeId={nodeId} row={row} onClose={() => select(undefined)} />}
        <div hidden={nodeId !== undefined}>
          <RunPanel run={run} />
        </div>
      </div>
    </>
  )
}

function WithDefinition({ snapshot }: { snapshot: Snapshot }) {
  const client = useClient()
  const { definition_id, definition_version: version } = snapshot.run
  const loaded = useLoad(definition_id, async (signal) => {
    return new Plan((await client.definitions.get(definition_id, { version, signal })).body)
  })
  return <Await loaded={loaded}>{(plan) => <RunView snapshot={snapshot} plan={plan} />}</Await>
}

export function RunPage({ runId }: { runId: string }) {
  const loaded = useRun(runId)
  // A run is found by its id alone, but its definition and every link from it belong to its project.
  const project = loaded.data?.run.project
  const isElsewhere = project !== undefined && project !== (route.value.query.project ?? 'default')
  useEffect(() => {
    if (isElsewhere) location.replace(href('runs', runId, { project }))
  }, [isElsewhere, runId, project])
  if (isElsewhere) return <Loading />
  return <Await loaded={loaded}>{(snapshot) => <WithDefinition snapshot={snapshot} />}</Await>
}
