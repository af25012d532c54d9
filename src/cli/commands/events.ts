import type { Command } from 'commander'
import type { EventReceipt } from '../../wire/runs.ts'
import type { RemoteOptions } from '../connection.ts'
import { print } from '../terminal.ts'
import { instant } from '../views/format.ts'
import { JSON_VALUE_HELP, jsonValue } from './arguments.ts'
import { clientOf, present, remoteCommand } from './remote.ts'

interface EventOptions extends RemoteOptions {
  payload?: string
  eventId?: string
  stepKey?: string
  broadcast?: boolean
  user?: string
}

function eventCommand(program: Command, usage: string, description: string): Command {
  return remoteCommand(program, usage, description)
    .option('--payload <value>', JSON_VALUE_HELP)
    .option('--event-id <id>', 'a repeat with the same id changes nothing')
}

export function addEventCommands(program: Command): void {
  eventCommand(program, 'signal <run> <event>', 'send an event to one run')
    .option('--step-key <key>', 'the open wait that is to take it, as show lists it; it is then never parked')
    .action(async (runId: string, event: string, { eventId, stepKey, ...options }: EventOptions) => {
      const payload = await jsonValue('--payload', options.payload)
      present(options, await clientOf(options).runs.signal(runId, { event, payload, eventId, stepKey }), printReceipt)
    })

  eventCommand(program, 'publish <event> <key>', 'send an event to whichever run waits on that key')
    .option('--broadcast', 'give it to every open wait')
    .option('--user <id>', 'whose data it holds: erase --user then erases it too')
    .action(async (event: string, key: string, { eventId, broadcast, user, ...options }: EventOptions) => {
      const payload = await jsonValue('--payload', options.payload)
      const keyed = { event, key, payload, eventId, broadcast, userId: user }
      present(options, await clientOf(options).events.publish(keyed), printReceipt)
    })
}

function printReceipt({ outcome, event_id, expires_at }: EventReceipt): void {
  print(`${outcome} ${event_id}`, expires_at ? `, kept until ${instant(expires_at)}` : '')
}
