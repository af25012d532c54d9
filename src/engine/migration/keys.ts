/** The step keys in commands and effects, once a migration has renamed steps. */
import type { Command } from '../commands.ts'
import type { Effect } from '../effects.ts'
import { currentKey, firstKey } from '../state/renames.ts'
import type { RunRecords } from '../state/run-records.ts'

/** Mailboxes, children, links and workers may know a step by any key that it has had. */
export function withCurrentKeys(run: RunRecords, command: Command): Command {
  if (!run.spec.renames) return command
  const current = (key: string): string => currentKey(run, key)
  switch (command.type) {
    case 'leases_lost':
      return { ...command, keys: command.keys.map(current) }
    case 'signal': {
      const { signal } = command
      return { ...command, signal: { ...signal, stepKey: signal.stepKey && current(signal.stepKey) } }
    }
    case 'choose':
      return { ...command, stepKey: current(command.stepKey) }
    case 'event':
      return { ...command, delivery: { ...command.delivery, waitId: current(command.delivery.waitId) } }
    case 'no_event':
      return { ...command, waitId: current(command.waitId) }
    case 'child_ended':
      return { ...command, key: current(command.key) }
    case 'child_totals':
      return { ...command, report: { ...command.report, key: current(command.report.key) } }
    case 'child_streams':
      return { ...command, streams: command.streams.map((stream) => ({ ...stream, key: current(stream.key) })) }
    default:
      return command
  }
}

/** A message about a wait or a child must take the place of those that were sent before a rename. */
export function withFirstKeys(run: RunRecords, effects: Effect[]): Effect[] {
  if (!run.spec.renames) return effects
  return effects.map((effect) => {
    if (effect.type === 'wait' && !effect.listener) return { ...effect, waitId: firstKey(run, effect.waitId) }
    return effect.type === 'child' ? { ...effect, key: firstKey(run, effect.key) } : effect
  })
}
