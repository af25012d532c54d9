import { type Command, InvalidArgumentError, Option } from 'commander'
import type { Camel } from '../../sdk/casing.ts'
import type { CorrelationInput, RunFilter, RunStatus } from '../../wire/runs.ts'
import { correlationOption, once, timeOrSpan } from './arguments.ts'

const STATUSES: RunStatus[] = ['running', 'succeeded', 'failed', 'timed_out', 'cancelled']

export interface FilterOptions {
  status?: RunStatus
  definition?: string
  root?: string
  since?: string
  until?: string
  correlation?: CorrelationInput
}

function statusOf(text: string): RunStatus {
  const status = STATUSES.find((name) => name === text)
  if (status) return status
  throw new InvalidArgumentError(`It must be one of ${STATUSES.join(', ')}.`)
}

export function withFilterOptions(command: Command): Command {
  return command
    .optionsGroup('Filters:')
    .addOption(new Option('--status <status>', 'runs in this status').choices(STATUSES).argParser(once(statusOf)))
    .option('--definition <id>', 'runs of this definition', once(String))
    .option('--root <run>', 'runs in the tree of this run', once(String))
    .option('--since <time>', 'runs started after a time, or within a span such as 30m or 7d', once(timeOrSpan(-1)))
    .option('--until <time>', 'runs started before a time, or longer ago than a span', once(timeOrSpan(-1)))
    .addOption(correlationOption())
    .optionsGroup('Options:')
}

export function filterOf({ status, definition, root, since, until, correlation }: FilterOptions): Camel<RunFilter> {
  return {
    status,
    definitionId: definition,
    rootRunId: root,
    createdAfter: since,
    createdBefore: until,
    ...correlation,
  }
}
