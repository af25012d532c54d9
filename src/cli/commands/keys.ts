import type { Command } from 'commander'
import type { KeyLimits, KeyScope } from '../../wire/operations.ts'
import type { RemoteOptions } from '../connection.ts'
import { note, print } from '../terminal.ts'
import { instant } from '../views/format.ts'
import { printTable } from '../views/table.ts'
import { commaList, timeOrSpan } from './arguments.ts'
import { clientOf, present, remoteCommand } from './remote.ts'

interface CreateOptions extends RemoteOptions, KeyLimits {
  scopes: KeyScope[]
  expires?: string
}

export function addKeyCommands(program: Command): void {
  const keys = program.command('keys').description('create, list and revoke scoped keys')

  remoteCommand(keys, 'list', "list the project's keys", true).action(async (options: RemoteOptions) => {
    present(options, await clientOf(options).keys.list(), (list) =>
      printTable(list.keys, {
        KEY: (key) => key.key_id,
        CREATED: (key) => instant(key.created_at),
        EXPIRES: (key) => instant(key.expires_at) ?? 'never',
        DEFINITIONS: (key) => key.definitions?.join(',') ?? 'all',
        POOLS: (key) => key.pools?.join(',') ?? 'all',
        SCOPES: (key) => key.scopes.join(','),
      }),
    )
  })

  remoteCommand(keys, 'create', 'make a key and print it, once')
    .requiredOption(
      '--scopes <scopes>',
      'any of read, write, execute, worker and admin, separated by commas',
      commaList,
    )
    .option('--expires <time>', 'a time, or a span from now such as 90d', timeOrSpan(1))
    .option('--definitions <ids>', 'the only definitions that it may touch, separated by commas', commaList)
    .option('--pools <names>', 'the only pools whose steps it may take, separated by commas', commaList)
    .action(async ({ scopes, expires, definitions, pools, ...options }: CreateOptions) => {
      const request = { scopes, expiresAt: expires, definitions, pools }
      present(options, await clientOf(options).keys.create(request), (created) => {
        note(`Made ${created.key_id} for the project ${created.project}. The key is shown only this once:`)
        print(created.key)
      })
    })

  remoteCommand(keys, 'revoke <id>', 'end a key, within 30 seconds').action(
    async (id: string, options: RemoteOptions) => {
      await clientOf(options).keys.revoke(id)
      present(options, { revoked: id }, () => print(`Revoked ${id}`))
    },
  )
}
