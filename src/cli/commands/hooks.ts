import type { Command } from 'commander'
import { isObject } from '../../common/json.ts'
import type { HookOptions } from '../../sdk/client/operations.ts'
import type { Hook, HookDeliveries } from '../../wire/operations.ts'
import { connect, type RemoteOptions } from '../connection.ts'
import { InputError } from '../failure.ts'
import { print, styled } from '../terminal.ts'
import { counted, instant } from '../views/format.ts'
import { printTable } from '../views/table.ts'
import { secretIn } from './arguments.ts'
import { checkSameProject, clientOf, present, remoteCommand } from './remote.ts'

interface PutOptions extends RemoteOptions {
  secretEnv?: string
  previousSecretEnv?: string
}

export function addHookCommands(program: Command): void {
  const hooks = program.command('hooks').description("turn third parties' webhooks into events and runs")

  remoteCommand(hooks, 'list', "list the project's hooks", true).action(async (options: RemoteOptions) => {
    present(options, await clientOf(options).hooks.list(), (list) => printHooks(list.hooks))
  })

  remoteCommand(hooks, 'put <name> <file>', 'create or replace a hook from JSON or YAML, and print its URL')
    .option('--secret-env <variable>', 'take verify.secret from this environment variable')
    .option('--previous-secret-env <variable>', 'also accept this secret, until the hook is put without it')
    .action(async (name: string, file: string, options: PutOptions, command: Command) => {
      const request = await readHook(file, options)
      checkSameProject(command, file, request.project)
      const hook = await clientOf(options).hooks.put(name, request)
      present(options, hook, ({ path }) => print(`${connect(options).url}${path}`))
    })

  remoteCommand(hooks, 'deliveries <name>', "show what became of a hook's latest deliveries").action(
    async (name: string, options: RemoteOptions) =>
      present(options, await clientOf(options).hooks.deliveries(name), printDeliveries),
  )

  remoteCommand(hooks, 'delete <name>', 'delete a hook').action(async (name: string, options: RemoteOptions) => {
    await clientOf(options).hooks.delete(name)
    present(options, { deleted: name }, () => print(`Deleted ${name}`))
  })
}

function printHooks(hooks: Hook[]): void {
  printTable(hooks, {
    HOOK: (hook) => hook.name,
    SCHEME: ({ verify }) => `${verify.scheme}${verify.rotating ? ' (rotating)' : ''}`,
    PATH: (hook) => hook.path,
    DOES: (hook) => (hook.start ? `starts ${hook.start.definition_id}` : `sends ${hook.event}`),
  })
  for (const { name, unusable = [] } of hooks.filter((hook) => hook.unusable?.length)) {
    print()
    print(styled('yellow', `Deliveries that ${name} could not use:`))
    for (const { at, delivery_id = '-', message } of unusable) print(`  ${instant(at)}  ${delivery_id}  ${message}`)
  }
}

function printDeliveries({ deliveries, refused }: HookDeliveries): void {
  printTable(deliveries, {
    RECEIVED: ({ at }) => instant(at),
    OUTCOME: ({ outcome }) => outcome,
    DELIVERY: ({ delivery_id }) => delivery_id,
    RESULT: ({ run_id, event, message }) => run_id ?? event ?? message,
  })
  for (const { count, first_at, last_at, message } of refused) {
    const span = `from ${instant(first_at)} to ${instant(last_at)}`
    print(styled('yellow', `Refused ${counted(count, 'call')} ${span}: ${message}`))
  }
}

/** The engine checks the fields. */
async function readHook(file: string, { secretEnv, previousSecretEnv }: PutOptions): Promise<HookOptions> {
  const hook = await (await import('../files/data.ts')).readOneValue(file)
  if (!isObject(hook) || !isObject(hook.verify))
    throw new InputError('A hook is an object with verify.scheme.', { file })
  if (secretEnv) hook.verify.secret = secretIn(secretEnv, '--secret-env')
  if (previousSecretEnv) hook.verify.previous_secret = secretIn(previousSecretEnv, '--previous-secret-env')
  return hook as unknown as HookOptions
}
