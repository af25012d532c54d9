import { type Command, Option } from 'commander'
import type { Endpoint } from '../../wire/push.ts'
import type { RemoteOptions } from '../connection.ts'
import { InputError } from '../failure.ts'
import { print, styled } from '../terminal.ts'
import { instant } from '../views/format.ts'
import { printTable } from '../views/table.ts'
import { warnOfStranded } from '../views/warnings.ts'
import { secretIn, wholeNumber } from './arguments.ts'
import { clientOf, present, remoteCommand } from './remote.ts'

interface PutOptions extends RemoteOptions {
  binding?: string
  secretEnv: string
  maxConcurrency?: number
}

export function addEndpointCommands(program: Command): void {
  const endpoints = program.command('endpoints').description('push steps to handlers made with createHandler')

  remoteCommand(endpoints, 'list', "list the project's endpoints and their health", true).action(
    async (options: RemoteOptions) => {
      present(options, await clientOf(options).endpoints.list(), (list) => printEndpoints(...list.endpoints))
    },
  )

  remoteCommand(endpoints, 'get <name>', 'show one endpoint').action(async (name: string, options: RemoteOptions) => {
    present(options, await clientOf(options).endpoints.get(name), printEndpoints)
  })

  remoteCommand(
    endpoints,
    'put <name> [address]',
    "create or replace an endpoint at the handler's URL, and publish its workflows",
  )
    .option('--binding <name>', "a service binding of the engine's Worker, in place of an address")
    .addOption(
      new Option('--secret-env <variable>', 'take the secret from this environment variable').default(
        'STEPWARD_SECRET',
      ),
    )
    .option('--max-concurrency <calls>', 'the most calls at once (default: 50)', wholeNumber(1))
    .action(async (name: string, url: string | undefined, { binding, maxConcurrency, ...options }: PutOptions) => {
      if ((url === undefined) === (binding === undefined))
        throw new InputError("Give either the handler's address or --binding.")
      const secret = secretIn(options.secretEnv, '--secret-env')
      const endpoint = await clientOf(options).endpoints.put(name, { url, binding, secret, maxConcurrency })
      present(options, endpoint, printEndpoints)
      for (const { stranded = [] } of endpoint.published ?? []) stranded.forEach(warnOfStranded)
    })

  remoteCommand(endpoints, 'delete <name>', 'delete an endpoint').action(
    async (name: string, options: RemoteOptions) => {
      await clientOf(options).endpoints.delete(name)
      present(options, { deleted: name }, () => print(`Deleted ${name}`))
    },
  )
}

function printEndpoints(...endpoints: Endpoint[]): void {
  printTable(endpoints, {
    ENDPOINT: (endpoint) => endpoint.name,
    STATUS: ({ status }) => styled(status === 'ok' ? 'green' : 'red', status),
    CALLS: (endpoint) => `${endpoint.calls_in_flight}/${endpoint.max_concurrency}`,
    AT: ({ url, binding }) => url ?? `binding ${binding}`,
    POOLS: ({ pools }) => pools.join(', '),
    SERVES: ({ definitions }) => definitions.map(({ id, version }) => `${id} v${version}`).join(', '),
  })
  for (const { name, failure } of endpoints) {
    if (!failure) continue
    print()
    print(styled('yellow', `${name} has been failing since ${instant(failure.since)}:`))
    print(`  ${failure.message}`)
  }
}
