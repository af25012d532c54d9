import type { Command } from 'commander'
import type { EventReceipt, ParkedEventList } from '../../wire/runs.ts'
import type { RemoteOptions } from '../connection.ts'
import { print, printJson } from '../terminal.ts'
import { instant, preview } from '../views/format.ts'
import { noteNextPage } from '../views/runs.ts'
import { printTable } from '../views/table.ts'
import { JSON_VALUE_HELP, jsonValue } from './arguments.ts'
import { clientOf, present, remoteCommand } from './remote.ts'
import { type PageOptions, withPageOptions } from './runs.ts'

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

  addParkedCommands(program.command('parked').description('see and delete the events that no run has taken'))
}

function addParkedCommands(parked: Command): void {
  withPageOptions(remoteCommand(parked, 'list', 'list parked events', true), 'events', 20)
    .option('--event <name>', 'only those with this name')
    .option('--key <key>', 'with --event: only those for this key')
    .action(async ({ event, key, limit, cursor, ...options }: PageOptions & { event?: string; key?: string }) => {
      present(options, await clientOf(options).events.list({ event, key, limit, cursor }), printParked)
    })

  remoteCommand(parked, 'get <id>', "print a parked event's payload").action(
    async (id: string, options: RemoteOptions) => {
      present(options, await clientOf(options).events.get(id), ({ payload }) => printJson(payload))
    },
  )

  remoteCommand(parked, 'delete <id>', 'delete a parked event').action(async (id: string, options: RemoteOptions) => {
    await clientOf(options).events.delete(id)
    present(options, { deleted: id }, () => print(`Deleted ${id}`))
  })
}

function printParked({ events, page }: ParkedEventList): void {
  printTable(events, {
    EVENT: ({ event }) => event,
    KEY: ({ key }) => key,
    PARKED: ({ parked_at }) => instant(parked_at),
    ID: ({ id }) => id,
    PAYLOAD: ({ payload }) => preview(payload) ?? '(large)',
  })
  noteNextPage(page)
}

function printReceipt({ outcome, event_id, expires_at }: EventReceipt): void {
  print(`${outcome} ${event_id}`, expires_at ? `, kept until ${instant(expires_at)}` : '')
}
