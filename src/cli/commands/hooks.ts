import type { Command } from 'commander'
import { isObject } from '../../definition/json.ts'
import type { HookOptions } from '../../sdk/client/operations.ts'
import { connect, type RemoteOptions } from '../connection.ts'
import { InputError } from '../failure.ts'
import { print } from '../terminal.ts'
import { printTable } from '../views/table.ts'
import { clientOf, present, remoteCommand } from './remote.ts'

export function addHookCommands(program: Command): void {
  const hooks = program.command('hooks').description("turn third parties' webhooks into events and runs")

  remoteCommand(hooks, 'list', "list the project's hooks", true).action(async (options: RemoteOptions) => {
    present(options, await clientOf(options).hooks.list(), (list) =>
      printTable(list.hooks, {
        HOOK: (hook) => hook.name,
        SCHEME: (hook) => hook.verify.scheme,
        PATH: (hook) => hook.path,
        DOES: (hook) => (hook.start ? `starts ${hook.start.definition_id}` : `sends ${hook.event}`),
      }),
    )
  })

  remoteCommand(hooks, 'put <name> <file>', 'create or replace a hook from JSON or YAML, and print its URL')
    .option('--secret-env <variable>', 'take verify.secret from this environment variable')
    .action(async (name: string, file: string, options: RemoteOptions & { secretEnv?: string }) => {
      const hook = await clientOf(options).hooks.put(name, await readHook(file, options.secretEnv))
      present(options, hook, ({ path }) => print(`${connect(options).url}${path}`))
    })

  remoteCommand(hooks, 'delete <name>', 'delete a hook').action(async (name: string, options: RemoteOptions) => {
    await clientOf(options).hooks.delete(name)
    present(options, { deleted: name }, () => print(`Deleted ${name}`))
  })
}

/** The engine checks the fields. */
async function readHook(file: string, secretVariable: string | undefined): Promise<HookOptions> {
  const hook = await (await import('../files/data.ts')).readOneValue(file)
  if (!isObject(hook) || !isObject(hook.verify))
    throw new InputError('A hook is an object with verify.scheme.', { file })
  if (secretVariable !== undefined) {
    const secret = process.env[secretVariable]
    if (!secret) throw new InputError('The variable that --secret-env names is not set. Pass its name, not its value.')
    hook.verify.secret = secret
  }
  return hook as unknown as HookOptions
}
