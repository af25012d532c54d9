import { type Command, Option } from 'commander'
import type { Client } from '../../sdk/client/client.ts'
import { type CorrelationInput, type JournalEvent, MAX_COUNTED, type Run, type Tags } from '../../wire/runs.ts'
import type { RemoteOptions } from '../connection.ts'
import { EXIT } from '../failure.ts'
import { note, print, printJson } from '../terminal.ts'
import { counted } from '../views/format.ts'
import { describeEvent } from '../views/journal.ts'
import { noteNextPage, printRunDetail, printRuns } from '../views/runs.ts'
import { warnOfRun } from '../views/warnings.ts'
import {
  correlationOption,
  fairnessKeyOption,
  INPUT_HELP,
  jsonValue,
  priorityOption,
  tagOption,
  wholeNumber,
} from './arguments.ts'
import { type FilterOptions, filterOf, withFilterOptions } from './filter.ts'
import { clientOf, present, remoteCommand } from './remote.ts'
import { addStreamCommands } from './streams.ts'

export const WAIT_HELP = 'show progress until the run ends, print its output, and exit 1 unless it succeeded'

export interface PageOptions extends RemoteOptions {
  limit: number
  cursor?: string
}

interface StartOptions extends RemoteOptions {
  input?: string
  version?: number
  idempotencyKey?: string
  correlation?: CorrelationInput
  tag?: Tags
  priority?: number
  fairnessKey?: string
  traceparent?: string
  wait?: boolean
}

export function withPageOptions(command: Command, items: string, limit: number): Command {
  return command
    .option('--limit <count>', `${items} on a page`, wholeNumber(1), limit)
    .option('--cursor <cursor>', 'go on from an earlier page')
}

export function addRunCommands(program: Command): void {
  remoteCommand(program, 'run <definition>', 'start a run and print its id')
    .option('--input <value>', INPUT_HELP)
    .option('--wait', WAIT_HELP)
    .option('--version <number>', 'default: the current one', wholeNumber(1))
    .option('--idempotency-key <key>', 'the same key gives the same run')
    .addOption(tagOption('a tag to find it by'))
    .addOption(correlationOption())
    .addOption(priorityOption())
    .addOption(fairnessKeyOption())
    .addOption(
      new Option('--traceparent <value>', "the W3C trace context that the run's spans go under").env('TRACEPARENT'),
    )
    .action(async (definitionId: string, { version, idempotencyKey, correlation, ...options }: StartOptions) => {
      const input = await jsonValue('--input', options.input)
      const client = clientOf(options)
      const { priority, fairnessKey } = options
      const run = await client.runs.start({
        definitionId,
        version,
        priority,
        fairnessKey,
        input,
        idempotencyKey,
        correlation,
        traceparent: options.traceparent,
        tags: options.tag,
      })
      await presentStarted(client, run, options)
    })

  withPageOptions(withFilterOptions(remoteCommand(program, 'runs', 'list runs, newest first'), '--version'), 'runs', 20)
    .option('--count', `also say how many match, up to ${MAX_COUNTED}`)
    .action(
      async ({ limit, cursor, version, count, ...options }: FilterOptions & PageOptions & { count?: boolean }) => {
        const query = { ...filterOf(options), version, limit, cursor, countUpTo: count ? MAX_COUNTED : undefined }
        present(options, await clientOf(options).runs.list(query), ({ runs, page, total }) => {
          printRuns(runs)
          if (total) note(`${total.exact ? '' : 'At least '}${counted(total.count, 'run')} in all`)
          noteNextPage(page)
        })
      },
    )

  withPageOptions(remoteCommand(program, 'show <run>', 'show a run and its attempts'), 'attempts', 100)
    .option('--step <key>', 'only the attempts of this step, such as orders[3]/ship or chat/plan')
    .action(async (runId: string, { limit, cursor, step: stepKey, ...options }: PageOptions & { step?: string }) => {
      const detail = await clientOf(options).runs.get(runId, { limit, cursor, stepKey, children: true })
      present(options, detail, printRunDetail)
      if (stepKey !== undefined && !options.json && detail.attempts.length === 0 && !detail.page.has_more)
        note(`No attempt has the step key ${stepKey}.`)
    })

  remoteCommand(program, 'watch <run>', "follow a run's journal to its end; exit 1 unless it succeeded").action(
    async (runId: string, options: RemoteOptions) => {
      const onEvent = options.json ? (event: JournalEvent) => printJson(event, 0) : progressTo(print)
      const ended = await follow(clientOf(options), runId, onEvent)
      if (!options.json) warnOfRun(ended)
    },
  )

  addStreamCommands(program)
}

/** Progress goes to standard error, so that standard output holds only the result. */
export async function presentStarted(
  client: Client,
  run: Run,
  options: RemoteOptions & { wait?: boolean },
): Promise<void> {
  if (!options.wait) return present(options, run, () => print(run.run_id))
  if (!options.json) note(run.run_id)
  const ended = await follow(client, run.run_id, options.json ? undefined : progressTo(note))
  if (!options.json) warnOfRun(ended)
  present(options, ended, ({ output }) => output === undefined || printJson(output))
}

function progressTo(write: typeof print): (event: JournalEvent) => void {
  return (event) => {
    const line = describeEvent(event)
    if (line) write(...line)
  }
}

async function follow({ runs }: Client, runId: string, onEvent?: (event: JournalEvent) => void): Promise<Run> {
  if (onEvent) for await (const event of runs.watch(runId)) onEvent(event)
  const run = await runs.wait(runId)
  if (run.status !== 'succeeded') process.exitCode = EXIT.runDidNotSucceed
  return run
}
