import type { Command } from 'commander'
import type { KeyScope } from '../../protocol/operations.ts'
import type { RemoteOptions } from '../connection.ts'
import { note, print } from '../terminal.ts'
import { instant } from '../views/format.ts'
import { printTable } from '../views/table.ts'
import { commaList, timeOrSpan } from './arguments.ts'
import { clientOf, present, remoteCommand } from './remote.ts'

export function addKeyCommands(program: Command): void {
  const keys = program.command('keys').description('create, list and revoke scoped keys')

  remoteCommand(keys, 'list', "list the project's keys", true).action(async (options: RemoteOptions) => {
    present(options, await clientOf(options).keys.list(), (list) =>
      printTable(list.keys, {
        KEY: (key) => key.key_id,
        CREATED: (key) => instant(key.created_at),
        EXPIRES: (key) => instant(key.expires_at) ?? 'never',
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
    .action(async ({ scopes, expires, ...options }: RemoteOptions & { scopes: KeyScope[]; expires?: string }) => {
      present(options, await clientOf(options).keys.create({ scopes, expiresAt: expires }), (created) => {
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
