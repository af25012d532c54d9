import { type Command, Option } from 'commander'
import type { Schedule } from '../../wire/operations.ts'
import type { Tags } from '../../wire/runs.ts'
import type { RemoteOptions } from '../connection.ts'
import { print, styled } from '../terminal.ts'
import { counted, instant, status } from '../views/format.ts'
import { printTable } from '../views/table.ts'
import { fairnessKeyOption, INPUT_HELP, jsonValue, priorityOption, tagOption } from './arguments.ts'
import { clientOf, present, remoteCommand } from './remote.ts'

interface ScheduleOptions extends RemoteOptions {
  definition: string
  cron: string
  timeZone?: string
  input?: string
  overlap?: Schedule['overlap']
  tag?: Tags
  priority?: number
  fairnessKey?: string
}

export function addScheduleCommands(program: Command): void {
  const schedules = program.command('schedules').description('start runs on a cron schedule')

  remoteCommand(schedules, 'list', "list the project's schedules", true).action(async (options: RemoteOptions) => {
    present(options, await clientOf(options).schedules.list(), (list) => printSchedules(...list.schedules))
  })

  remoteCommand(schedules, 'put <id>', 'create or replace a schedule')
    .requiredOption('--definition <id>', 'what to start')
    .requiredOption('--cron <expression>', 'such as "0 9 * * MON-FRI"')
    .option('--time-zone <zone>', 'such as Europe/Berlin (default: UTC)')
    .option('--input <value>', INPUT_HELP)
    .addOption(new Option('--overlap <policy>', 'while the last run is still going').choices(['skip', 'allow']))
    .addOption(tagOption('a tag for its runs'))
    .addOption(priorityOption())
    .addOption(fairnessKeyOption())
    .action(async (id: string, { definition, cron, timeZone, overlap, ...options }: ScheduleOptions) => {
      const input = await jsonValue('--input', options.input)
      const { priority, fairnessKey, tag: tags } = options
      const schedule = { definitionId: definition, cron, timeZone, overlap, priority, fairnessKey, tags, input }
      present(options, await clientOf(options).schedules.put(id, schedule), printSchedules)
    })

  for (const verb of ['pause', 'resume'] as const) {
    remoteCommand(schedules, `${verb} <id>`, `${verb} a schedule`).action(
      async (id: string, options: RemoteOptions) => {
        present(options, await clientOf(options).schedules[verb](id), printSchedules)
      },
    )
  }

  remoteCommand(schedules, 'delete <id>', 'delete a schedule').action(async (id: string, options: RemoteOptions) => {
    await clientOf(options).schedules.delete(id)
    present(options, { deleted: id }, () => print(`Deleted ${id}`))
  })
}

function printSchedules(...schedules: Schedule[]): void {
  printTable(schedules, {
    SCHEDULE: (schedule) => schedule.id,
    DEFINITION: (schedule) => schedule.definition_id,
    CRON: ({ cron, time_zone = 'UTC' }) => `${cron} (${time_zone})`,
    STATUS: (schedule) => status(schedule.status),
    NEXT: ({ next }) => instant(next[0]),
    SKIPS: ({ skips }) => skips && String(skips.total),
    LAST: lastRunOf,
  })
  for (const schedule of schedules) {
    const trouble = troubleOf(schedule)
    if (trouble) print(styled('yellow', `${schedule.id} ${trouble}`))
  }
}

function lastRunOf({ last_outcome, last_run_id }: Schedule): string | undefined {
  return last_outcome ? `${last_outcome.status} ${last_outcome.run_id}` : last_run_id
}

function troubleOf({ status, skips, failures, last_error, last_run_id }: Schedule): string | undefined {
  if (status === 'blocked' && skips) {
    return `has skipped ${counted(skips.in_a_row, 'tick')} since ${instant(skips.since)}: ${last_run_id} has not ended.`
  }
  if (last_error) return `could not start its run: ${last_error}`
  return failures && `has had ${counted(failures.in_a_row, 'failure')} in a row since ${instant(failures.since)}.`
}
