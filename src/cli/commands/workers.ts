import type { Command } from 'commander'
import type { ListedWorker, WorkerList } from '../../wire/operations.ts'
import type { RemoteOptions } from '../connection.ts'
import { print, styled } from '../terminal.ts'
import { instant } from '../views/format.ts'
import { printTable } from '../views/table.ts'
import { clientOf, present, remoteCommand } from './remote.ts'

const COLOURS = { active: 'green', silent: 'yellow', stopped: 'dim', failing: 'red' } as const

export function addWorkersCommand(program: Command): void {
  remoteCommand(program, 'workers', 'list the workers and endpoints seen lately, and what they serve').action(
    async (options: RemoteOptions) => present(options, await clientOf(options).workers.list(), printWorkers),
  )
}

function servedBy({ definitions }: ListedWorker): string {
  const names = definitions?.map(({ id, versions = [] }) => [id, ...versions.map((version) => `v${version}`)].join(' '))
  return names?.join(', ') ?? 'any definition'
}

function printWorkers({ workers, has_more }: WorkerList): void {
  printTable(workers, {
    WORKER: ({ id }) => id,
    KIND: ({ kind }) => kind,
    STATUS: ({ status }) => styled(COLOURS[status], status),
    'LAST SEEN': (worker) => instant(worker.last_seen_at),
    POOLS: ({ pools }) => pools.join(', '),
    SERVES: servedBy,
  })
  if (has_more) print('There are more than can be listed.')
}
