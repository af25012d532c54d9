import { type Command, Option } from 'commander'
import type { Schedule } from '../../wire/operations.ts'
import type { Tags } from '../../wire/runs.ts'
import type { RemoteOptions } from '../connection.ts'
import { print } from '../terminal.ts'
import { printSchedules } from '../views/schedules.ts'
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
