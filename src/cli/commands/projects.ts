import type { Command } from 'commander'
import type { Me } from '../../wire/operations.ts'
import type { RemoteOptions } from '../connection.ts'
import { print } from '../terminal.ts'
import { instant } from '../views/format.ts'
import { printTable } from '../views/table.ts'
import { clientOf, present, remoteCommand } from './remote.ts'

export function addProjectCommands(program: Command): void {
  remoteCommand(program, 'whoami', "show the key's project and scopes").action(async (options: RemoteOptions) =>
    present(options, await clientOf(options).me(), printKey),
  )

  remoteCommand(program, 'projects', 'list the projects that the key can reach').action(
    async (options: RemoteOptions) =>
      present(options, await clientOf(options).projects.list(), ({ projects }) =>
        printTable(projects, { PROJECT: ({ name }) => name }),
      ),
  )
}

function printKey({ key_id, project, scopes, expires_at, definitions, pools }: Me): void {
  print(key_id ? `${key_id}, for the project ${project}` : "The deployment's admin key, for every project")
  print(`Scopes: ${scopes.join(', ')}`)
  if (definitions) print(`Definitions: ${definitions.join(', ')}`)
  if (pools) print(`Pools: ${pools.join(', ')}`)
  if (expires_at) print(`Expires: ${instant(expires_at)}`)
}
