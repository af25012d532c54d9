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
      const typed = Object.keys(command.opts()).filter((name) => command.getOptionValueSource(name) === 'cli')
      const values = [...command.args, ...typed.flatMap((name) => command.getOptionValue(name))]
      if (values.includes('')) throw new InputError('An argument is empty. Is a shell variable not set?')
    })
}

/** A file may name its own project, which must not silently win over one that was typed. */
export function checkSameProject(command: Command, what: string, named: string | undefined): void {
  const typed = command.getOptionValueSource('project') === 'cli' && command.getOptionValue('project')
  if (!typed || named === undefined || named === typed) return
  throw new InputError(`${what} names the project ${named}, but --project is ${typed}. Remove one of the two.`)
}

export function clientOf(options: RemoteOptions): Client {
  return connect(options, RETRIES).client
}

/** Prints an answer as JSON if that was asked for, and else with `view`. */
export function present<Answer>(options: { json?: boolean }, answer: Answer, view: (answer: Answer) => void): void {
  if (options.json) printJson(answer)
  else view(answer)
}
