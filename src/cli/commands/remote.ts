import { type Command, Option } from 'commander'
import type { Client } from '../../sdk/client/client.ts'
import { connect, type RemoteOptions } from '../connection.ts'
import { InputError } from '../failure.ts'
import { printJson } from '../terminal.ts'

/** Enough to ride out a reset, and few enough that a stopped engine is reported at once. */
const RETRIES = 3

export function projectOption(): Option {
  return new Option('--project <name>', 'the project to work in').env('STEPWARD_PROJECT')
}

export function urlOption(): Option {
  return new Option('--url <url>', 'the engine; default: the one that stepward dev started here').env('STEPWARD_URL')
}

/** Adds a command that calls an engine. */
export function remoteCommand(parent: Command, usage: string, description: string, isDefault = false): Command {
  return parent
    .command(usage, { isDefault })
    .description(description)
    .optionsGroup('Connection and output (the key comes from STEPWARD_KEY):')
    .addOption(urlOption())
    .addOption(projectOption())
    .option('--json', 'print JSON, for scripts')
    .optionsGroup('Options:')
    .hook('preAction', (command) => {
      if (command.args.includes('')) throw new InputError('An argument is empty. Is a shell variable not set?')
    })
}

export function clientOf(options: RemoteOptions): Client {
  return connect(options, RETRIES).client
}

/** Prints an answer as JSON if that was asked for, and else with `view`. */
export function present<Answer>(options: { json?: boolean }, answer: Answer, view: (answer: Answer) => void): void {
  if (options.json) printJson(answer)
  else view(answer)
}
