import { type Command, Option } from 'commander'
import { ALERT_TYPES, type Alert, type AlertDelivery, type AlertType, subjectOf } from '../../wire/alerts.ts'
import type { RemoteOptions } from '../connection.ts'
import { EXIT, InputError } from '../failure.ts'
import { print, styled } from '../terminal.ts'
import { instant, status } from '../views/format.ts'
import { printTable } from '../views/table.ts'
import { commaList, secretIn, span } from './arguments.ts'
import { clientOf, present, remoteCommand } from './remote.ts'

interface PutOptions extends RemoteOptions {
  on: AlertType[]
  addressEnv?: string
  secretEnv?: string
  format?: Alert['format']
  definitions?: string[]
  unclaimedAfter?: number
}

export function addAlertCommands(program: Command): void {
  const alerts = program.command('alerts').description('have the engine post a message when something goes wrong')

  remoteCommand(alerts, 'list', "list the project's alerts and their health", true).action(
    async (options: RemoteOptions) => {
      present(options, await clientOf(options).alerts.list(), (list) => printAlerts(...list.alerts))
    },
  )

  remoteCommand(alerts, 'put <name> [address]', 'create or replace an alert; its address and secret stay if left out')
    .requiredOption('--on <types>', `any of ${ALERT_TYPES.join(', ')}`, commaList)
    .option('--address-env <variable>', "take the receiver's address from this environment variable")
    .option('--secret-env <variable>', 'take the secret from this environment variable')
    .addOption(
      new Option('--format <format>', 'default: slack for a Slack address, else json').choices(['json', 'slack']),
    )
    .option('--definitions <ids>', 'only for runs and schedules of these', commaList)
    .option('--unclaimed-after <span>', 'how long a step or an event may wait (default: 5m)', span)
    .action(async (name: string, address: string | undefined, options: PutOptions) => {
      const { on, addressEnv, secretEnv, format, definitions, unclaimedAfter: unclaimedAfterMs } = options
      if (address && addressEnv) throw new InputError('Give either the address or --address-env.')
      const url = addressEnv ? secretIn(addressEnv, '--address-env') : address
      const secret = secretEnv && secretIn(secretEnv, '--secret-env')
      const alert = await clientOf(options).alerts.put(name, { on, url, secret, format, definitions, unclaimedAfterMs })
      present(options, alert, printAlerts)
    })

  remoteCommand(alerts, 'test <name>', 'post a test message, and say how the receiver answered').action(
    async (name: string, options: RemoteOptions) => {
      const delivery = await clientOf(options).alerts.test(name)
      present(options, delivery, ({ id, failure }) => print(failure ? styled('red', failure) : `Delivered ${id}`))
      if (delivery.failure) process.exitCode = EXIT.checkFailed
    },
  )

  remoteCommand(alerts, 'deliveries <name>', "list an alert's latest messages")
    .addOption(
      new Option('--status <status>', 'only these, and up to 100').choices(['pending', 'delivered', 'given_up']),
    )
    .action(async (name: string, options: RemoteOptions & Partial<Pick<AlertDelivery, 'status'>>) => {
      const list = await clientOf(options).alerts.deliveries(name, { status: options.status })
      present(options, list, ({ deliveries }) => printDeliveries(deliveries))
    })

  remoteCommand(alerts, 'delete <name>', 'delete an alert').action(async (name: string, options: RemoteOptions) => {
    await clientOf(options).alerts.delete(name)
    present(options, { deleted: name }, () => print(`Deleted ${name}`))
  })
}

function printAlerts(...alerts: Alert[]): void {
  printTable(alerts, {
    ALERT: (alert) => alert.name,
    STATUS: (alert) => styled(alert.status === 'ok' ? 'green' : 'red', alert.status),
    PENDING: (alert) => String(alert.pending),
    'GIVEN UP': (alert) => String(alert.given_up),
    TO: (alert) => alert.url,
    ON: ({ on, definitions }) => on.join(', ') + (definitions ? ` of ${definitions.join(', ')}` : ''),
  })
  for (const { name, failure } of alerts) if (failure) print(styled('yellow', `${name}: ${failure}`))
}

function printDeliveries(deliveries: AlertDelivery[]): void {
  printTable(deliveries, {
    MADE: ({ message }) => instant(message.timestamp),
    STATUS: (delivery) => status(delivery.status),
    TRIES: ({ tries }) => String(tries),
    TYPE: ({ message }) => message.type,
    COUNT: ({ message }) => String(message.count),
    RUN: ({ message }) => message.data.run_id,
    ABOUT: ({ message: { data }, failure }) => [failure, subjectOf(data), data.error].filter(Boolean).join('  '),
  })
}
