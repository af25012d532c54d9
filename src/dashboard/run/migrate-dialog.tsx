import { useState } from 'preact/hooks'
import { Plan } from '../../definition/plan.ts'
import type { Run, StoredDefinition } from '../../wire/runs.ts'
import { useLoad } from '../load.ts'
import { Dialog, Opener } from '../parts/dialog.tsx'
import { useClient } from '../session.ts'

interface Props {
  run: Run
  plan: Plan
}

const idsOnlyIn = (plan: Plan, other: Plan): string[] =>
  plan.positions().flatMap(({ node }) => (other.find(node.id) ? [] : [node.id]))

/** Each choice is tried as a dry run, so what would be skipped or refused shows before anything is done. */
function MigrateDialog({ run, plan, others, onClose }: Props & { others: StoredDefinition[]; onClose(): void }) {
  const { runs } = useClient()
  const [{ version, rename }, choose] = useState({ version: others[0]?.version ?? 0, rename: [] as [string, string][] })
  const target = new Plan(others.find((other) => other.version === version)?.body ?? plan.body)
  const added = idsOnlyIn(target, plan)
  const request = { version, rename: Object.fromEntries(rename) }
  const trial = useLoad(JSON.stringify(request), (signal) =>
    runs.migrate(run.run_id, { ...request, dryRun: true, signal }),
  )
  const skipped = trial.data?.migration?.skipped
  const setRename = (before: string, after: string): void => {
    const rest = rename.filter(([id]) => id !== before)
    choose({ version, rename: after ? [...rest, [before, after]] : rest })
  }
  return (
    <Dialog
      title="Migrate this run"
      confirm="Migrate run"
      onSubmit={() => runs.migrate(run.run_id, request)}
      onClose={onClose}
    >
      <p>It keeps its id, results, timers and open waits, and goes on under another version.</p>
      <label class="field">
        Move from v{run.definition_version} to
        <select onChange={(event) => choose({ version: Number(event.currentTarget.value), rename: [] })}>
          {others.map((other) => (
            <option key={other.version} value={other.version}>
              v{other.version}
            </option>
          ))}
        </select>
      </label>
      {added.length > 0 &&
        idsOnlyIn(plan, target).map((id) => (
          <label class="field" key={`${version} ${id}`}>
            The step {id}
            <select onChange={(event) => setRename(id, event.currentTarget.value)}>
              <option value="">is removed</option>
              {added.map((after) => (
                <option key={after} value={after}>
                  is renamed to {after}
                </option>
              ))}
            </select>
          </label>
        ))}
      <p class={trial.error ? 'notice tone-waiting' : undefined} role="status">
        {trial.error ?? (skipped ? 'It fits.' : 'Checking whether it fits…')}
        {skipped?.length ? ` These new steps lie behind it and are skipped there: ${skipped.join(', ')}.` : ''}
      </p>
    </Dialog>
  )
}

/** Shown only if the definition has another version. */
export function MigrateButton({ run, plan }: Props) {
  const { definitions } = useClient()
  const id = run.definition_id
  const versions = useLoad(id, (signal) => definitions.list({ id, signal })).data ?? []
  const others = versions.filter(({ version }) => version !== run.definition_version)
  if (others.length === 0) return null
  others.sort((a, b) => b.version - a.version)
  return (
    <Opener label="Migrate">
      {(close) => <MigrateDialog run={run} plan={plan} others={others} onClose={close} />}
    </Opener>
  )
}
