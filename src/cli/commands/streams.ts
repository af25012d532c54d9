import type { Command } from 'commander'
import type { Grant } from '../../wire/run-token.ts'
import type { StreamEvent } from '../../wire/runs.ts'
import type { RemoteOptions } from '../connection.ts'
import { note, print, printJson, styled } from '../terminal.ts'
import { instant } from '../views/format.ts'
import { commaList, span, wholeNumber } from './arguments.ts'
import { clientOf, present, remoteCommand } from './remote.ts'

interface StreamOptions extends RemoteOptions {
  after?: number
  fromStep?: string
  follow: boolean
}

interface TokenOptions extends RemoteOptions {
  allow: Grant[]
  expiresIn?: number
}

function printEvent({ id, type, step_key, path = step_key, chunk }: StreamEvent): void {
  const content = type === 'chunk' ? JSON.stringify(chunk) : styled('yellow', 'runs again; its earlier chunks are void')
  print(styled('dim', `${id}  ${path}  `), content)
}

export function addStreamCommands(program: Command): void {
  remoteCommand(program, 'stream <run>', 'follow the chunks that a run and its children write')
    .option('--after <id>', 'go on after this event', wholeNumber(0))
    .option('--from-step <key>', 'begin at the first chunk of this step, item or round; turns[-1] is the newest')
    .option('--no-follow', 'stop after what is stored now')
    .action(async (runId: string, { after, fromStep, follow, ...options }: StreamOptions) => {
      for await (const event of clientOf(options).runs.stream(runId, { after, fromStep, follow })) {
        if (options.json) printJson(event, 0)
        else printEvent(event)
      }
    })

  remoteCommand(program, 'token <run>', "make a token for one run, for an end user's browser")
    .requiredOption(
      '--allow <grants>',
      'any of stream, progress, result, cancel and signal:EVENT, separated by commas',
      commaList,
    )
    .option('--expires-in <span>', 'such as 15m or 7d (default: 1h)', span)
    .action(async (runId: string, { allow, expiresIn: expiresInMs, ...options }: TokenOptions) => {
      present(options, await clientOf(options).runs.createToken(runId, { allow, expiresInMs }), (made) => {
        note(`It works until ${instant(made.expires_at)}.`)
        print(made.token)
      })
    })
}
