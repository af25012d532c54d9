import { type Command, InvalidArgumentError } from 'commander'
import type { Client } from '../../sdk/client/client.ts'
import type { Run } from '../../wire/runs.ts'
import { InputError } from '../failure.ts'
import { print } from '../terminal.ts'
import { wholeNumber } from './arguments.ts'
import { actOnAll, type BulkOptions, bulkCommand, namesOneRun } from './control.ts'
import { filterOf } from './filter.ts'
import { clientOf, present } from './remote.ts'

interface MigrateOptions extends BulkOptions {
  rename?: Record<string, string>
  dryRun?: boolean
}

export function addMigrateCommand(program: Command): void {
  bulkCommand(program, 'migrate [run]', 'move a live run to another version of its definition', '--from-version')
    .option('--version <number>', 'the version to move to (default: the current one)', wholeNumber(1))
    .option('--rename <old=new>', 'a step that has a new id; give it once for each', addRename)
    .option('--dry-run', 'say whether it fits and what would be skipped, and change nothing')
    .action(migrate)
}

function addRename(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, before, after] = /^([^=]+)=([^=]+)$/.exec(text) ?? []
  if (!before || !after)
    throw new InvalidArgumentError('It must be the old id, "=" and the new id, such as charge=bill.')
  if (Object.hasOwn(earlier, before)) throw new InvalidArgumentError(`${before} is renamed twice.`)
  return { ...earlier, [before]: after }
}

async function migrate(runId: string | undefined, options: MigrateOptions): Promise<void> {
  const client = clientOf(options)
  const { rename, dryRun, fromVersion } = options
  if (runId && fromVersion !== undefined) throw new InputError('--from-version is a filter; it goes with --all.')
  if (namesOneRun(runId, options)) {
    const version = options.version ?? (await currentVersionFor(client, runId, options))
    return present(options, await client.runs.migrate(runId, { version, rename, dryRun }), printMigration)
  }
  const { definitionId, status = 'running', endedAfter, endedBefore, ...filter } = filterOf(options)
  if (definitionId === undefined) throw new InputError('--all needs --definition ID, since each has its own versions.')
  if (status !== 'running' || endedAfter || endedBefore)
    throw new InputError('Only a live run can be migrated, so leave out --status, --ended-since and --ended-until.')
  const version = options.version ?? (await client.definitions.get(definitionId)).version
  const request = { ...filter, definitionId, version, fromVersion, rename, dryRun }
  await actOnAll(
    options,
    (cursor) => client.runs.migrateMany({ ...request, cursor }),
    (runs) => (runs.length > 0 ? runs.forEach(printMigration) : print('No run to migrate.')),
  )
}

/** A run is found by its id alone, but its definition is in its own project. */
async function currentVersionFor(client: Client, runId: string, options: MigrateOptions): Promise<number> {
  const { project, definition_id } = (await client.runs.get(runId, { values: false, limit: 1 })).run
  return (await clientOf({ ...options, project }).definitions.get(definition_id)).version
}

function printMigration({ run_id, migration }: Run): void {
  if (!migration) return
  const { from_version, to_version, skipped, dry_run } = migration
  const skips = skipped.length > 0 ? `, skipping ${skipped.join(', ')}` : ''
  if (from_version === to_version) print(`${run_id} is on v${to_version} already`)
  else print(`${run_id} ${dry_run ? 'would move' : 'moved'} from v${from_version} to v${to_version}${skips}`)
}
