import type { Command } from 'commander'
import { fingerprint } from '../../common/hash.ts'
import { canonicalJson, isObject } from '../../common/json.ts'
import { ApiError } from '../../sdk/errors.ts'
import type { BulkReply, Run } from '../../wire/runs.ts'
import type { RemoteOptions } from '../connection.ts'
import { EXIT, InputError } from '../failure.ts'
import { note, print } from '../terminal.ts'
import { counted } from '../views/format.ts'
import { printPreview, printPreviews } from '../views/retry-preview.ts'
import { printRuns, statusOf } from '../views/runs.ts'
import { warnOfRun } from '../views/warnings.ts'
import { dollarAmount, JSON_VALUE_HELP, jsonValue, wholeNumber } from './arguments.ts'
import { type FilterOptions, filterOf, type VersionFlag, withFilterOptions } from './filter.ts'
import { clientOf, present, remoteCommand } from './remote.ts'
import { presentStarted, WAIT_HELP } from './runs.ts'

export interface BulkOptions extends RemoteOptions, FilterOptions {
  all?: boolean
}

interface RetryOptions extends BulkOptions {
  fromStep?: string
  force?: boolean
  failedItems?: boolean
  dryRun?: boolean
  keepEvents?: boolean
  maxCostUsd?: number
  outputs?: string
  wait?: boolean
}

export function bulkCommand(program: Command, usage: string, description: string, versionFlag: VersionFlag): Command {
  return withFilterOptions(remoteCommand(program, usage, description), versionFlag).option(
    '--all',
    'every run that the filters match',
  )
}

export function addControlCommands(program: Command): void {
  bulkCommand(program, 'cancel [run]', 'cancel a run and the runs under it', '--version')
    .option('--no-compensate', 'skip compensations')
    .action(async (runId: string | undefined, { compensate, ...options }: BulkOptions & { compensate: boolean }) => {
      const { runs } = clientOf(options)
      const { version } = options
      if (namesOneRun(runId, options, version)) present(options, await runs.cancel(runId, { compensate }), printStatus)
      else await actOnAll(options, (cursor) => runs.cancelMany({ ...filterOf(options), version, compensate, cursor }))
    })

  bulkCommand(program, 'retry [run]', 'start a new run from where an ended one failed', '--from-version')
    .option('--from-step <id>', 'run again from this step')
    .option('--failed-items', 'run the items and branches that failed, and what reads them, even if the run succeeded')
    .option('--dry-run', 'say what would be kept and repeated, and change nothing')
    .option('--version <number>', 'on this version of the definition', wholeNumber(1))
    .option('--force', 'retry even if a step may then act twice')
    .option('--keep-events', 'keep the events that the run took, although a compensation ran')
    .option('--max-cost-usd <dollars>', 'a new ceiling, counted from this retry on', dollarAmount)
    .option('--outputs <value>', `settle steps by hand, as an object by step key: ${JSON_VALUE_HELP}`)
    .option('--wait', WAIT_HELP)
    .action(retry)

  for (const [verb, description] of [
    ['pause', 'begin no new step in a run or the runs under it'],
    ['resume', 'let a paused run go on'],
  ] as const) {
    remoteCommand(program, `${verb} <run>`, description).action(async (runId: string, options: RemoteOptions) => {
      present(options, await clientOf(options).runs[verb](runId), printStatus)
    })
  }

  remoteCommand(program, 'erase [run]', 'delete an ended run and the runs under it, for good')
    .option('--user <id>', 'every ended run with this correlation.user_id')
    .action(erase)
}

function printStatus(run: Run): void {
  print(`${run.run_id} `, statusOf(run))
  warnOfRun(run)
}

/** A forgotten argument or an empty shell variable must never come to mean every run. */
export function namesOneRun(
  runId: string | undefined,
  options: BulkOptions,
  version = options.fromVersion,
): runId is string {
  const { order: _, ...filter } = filterOf(options)
  const filters = [...Object.values(filter), version].filter((value) => value !== undefined)
  if (runId && !options.all && filters.length === 0) return true
  if (runId === undefined && options.all && filters.length > 0 && filters.every(Boolean)) return false
  throw new InputError('Name one run, or pass --all with at least one filter, such as --definition ID.')
}

export async function actOnAll(
  options: RemoteOptions,
  actOnPage: (cursor?: string) => Promise<BulkReply>,
  show: (runs: Run[]) => void = printRuns,
): Promise<void> {
  const done: Omit<BulkReply, 'page'> = { runs: [], refused: [] }
  let cursor: string | undefined
  do {
    const { runs, previews, refused, page } = await actOnPage(cursor)
    if (previews) done.previews = [...(done.previews ?? []), ...previews]
    done.runs.push(...runs)
    done.refused.push(...refused)
    cursor = page.next_cursor
    if (cursor && !options.json) note(`${counted((done.previews ?? done.runs).length, 'run')} so far`)
  } while (cursor)
  present(options, done, ({ runs, previews, refused }) => {
    if (previews) printPreviews(previews)
    else show(runs)
    for (const { run_id, refusal } of previews ?? [])
      if (refusal) note(`${run_id} would be refused: ${withOptionNames(refusal.message)}`)
    for (const { run_id, message } of refused) note(`${run_id} was refused: ${withOptionNames(message)}`)
  })
  if (done.refused.length > 0 || done.previews?.some(({ refusal }) => refusal)) process.exitCode = EXIT.conflict
}

/** The engine's advice names fields, which are options here. */
function withOptionNames(message: string): string {
  const fields = /\b(from_step|failed_items|keep_events|max_cost_usd|force(?=: true))\b(: true)?/g
  return message.replace(fields, (_, field: string) => `--${field.replaceAll('_', '-')}`)
}

async function retry(runId: string | undefined, options: RetryOptions): Promise<void> {
  const { fromStep, fromVersion, version, force, keepEvents, maxCostUsd, failedItems, dryRun } = options
  const terms = { version, force, keepEvents, maxCostUsd, failedItems, dryRun }
  if (dryRun && options.wait) throw new InputError('--dry-run starts nothing, so it cannot go with --wait.')
  const client = clientOf(options)
  const outputs = await jsonValue('--outputs', options.outputs)
  if (outputs !== undefined && !isObject(outputs)) throw new InputError('--outputs must be an object, by step key.')
  if (namesOneRun(runId, options)) {
    // With a key, a retry that someone else made first is a conflict, so these outputs are never dropped in silence.
    const idempotencyKey = outputs && `cli-${fingerprint(canonicalJson(outputs))}`
    const answer = await client.runs.retry(runId, { ...terms, fromStep, outputs, idempotencyKey }).catch((error) => {
      if (error instanceof ApiError && error.code === 'conflict') error.message = withOptionNames(error.message)
      throw error
    })
    if ('status' in answer) return presentStarted(client, answer, options)
    present(options, answer, printPreview)
    if (!answer.refusal) return
    note(`It would be refused: ${withOptionNames(answer.refusal.message)}`)
    process.exitCode = EXIT.conflict
    return
  }
  if (fromStep !== undefined || outputs || options.wait) {
    throw new InputError('--from-step, --outputs and --wait are for one run; they cannot go with --all.')
  }
  await actOnAll(options, (cursor) => client.runs.retryMany({ ...filterOf(options), ...terms, fromVersion, cursor }))
}

async function erase(
  runId: string | undefined,
  { user, ...options }: RemoteOptions & { user?: string },
): Promise<void> {
  const target = runId ?? user
  if (!target || (runId !== undefined && user !== undefined)) throw new InputError('Name one run, or pass --user ID.')
  const { runs } = clientOf(options)
  const erasure = await (runId ? runs.erase(target) : runs.eraseSubject(target))
  present(options, erasure, ({ erased, runs_in_flight }) => {
    print(`Erased ${counted(erased, 'run')}`)
    if (runs_in_flight > 0) note(`Left ${counted(runs_in_flight, 'run')} in flight. Erase again once they have ended.`)
  })
  if (erasure.runs_in_flight > 0) process.exitCode = EXIT.conflict
}
