import type { Command } from 'commander'
import type { BudgetUse } from '../../wire/operations.ts'
import type { RemoteOptions } from '../connection.ts'
import { print } from '../terminal.ts'
import { dollars, duration, instant } from '../views/format.ts'
import { clientOf, present, remoteCommand } from './remote.ts'

export function addBudgetCommand(program: Command): void {
  remoteCommand(program, 'budget <key>', 'show what has been spent under a budget key').action(
    async (key: string, options: RemoteOptions) => present(options, await clientOf(options).budgets.get(key), printUse),
  )
}

function printUse({ spent_usd, max_usd, per_ms, available_at }: BudgetUse): void {
  if (per_ms === undefined) print('Nothing has been spent under this key lately.')
  else print(`${dollars(spent_usd) || '$0'} of ${dollars(max_usd)} spent in the last ${duration(per_ms)}`)
  if (available_at) print(`Its runs fail until ${instant(available_at)}.`)
}
