import type { Command } from 'commander'
import { ApiError } from '../../sdk/errors.ts'
import type { RemoteOptions } from '../connection.ts'
import { printJson } from '../terminal.ts'
import { printOverview } from '../views/overview.ts'
import { once, timeOrSpan } from './arguments.ts'
import { clientOf, remoteCommand } from './remote.ts'

interface OverviewOptions extends RemoteOptions {
  since?: string
  until?: string
  definition?: string
}

export function addOverviewCommand(program: Command): void {
  remoteCommand(program, 'overview', 'show what is failing, stuck or without a worker, with counts and cost')
    .option('--since <time>', 'a time, or a span such as 1h or 7d (default: 24h)', once(timeOrSpan(-1)))
    .option('--until <time>', 'likewise (default: now)', once(timeOrSpan(-1)))
    .option('--definition <id>', 'only this definition', once(String))
    .action(async (options: OverviewOptions) => {
      const { since, until, definition: definitionId } = options
      const client = clientOf(options)
      const overview = await client.overview({ since, until, definitionId })
      if (options.json) return printJson(overview)
      const { schedules } = await client.schedules.list().catch(noneIfForbidden)
      printOverview(
        overview,
        schedules.filter(({ definition_id }) => definition_id === (definitionId ?? definition_id)),
      )
    })
}

/** A key for a part of the project may not list schedules. */
function noneIfForbidden(error: unknown): { schedules: [] } {
  if (error instanceof ApiError && error.code === 'forbidden') return { schedules: [] }
  throw error
}
