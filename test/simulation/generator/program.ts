/** What a body does that makes steps from code. The nodes are as a definition would have them, for the checks to read. */
import type { SleepNode, SubworkflowNode, TaskNode, WaitEventNode } from '../../../src/definition/types.ts'
import type { Dice } from '../dice.ts'
import type { Feature } from './features.ts'
import { CHILD_INPUT, EVENT_NAMES } from './input.ts'

export type MadeNode = TaskNode | SleepNode | WaitEventNode | SubworkflowNode

export type Program =
  | { does: 'make'; node: MadeNode; catches: boolean }
  /** It is never awaited. */
  | { does: 'leave'; node: MadeNode }
  | { does: 'in_turn' | 'all' | 'race'; name: string; parts: Program[] }
  /** The first part's value picks one of the others. */
  | { does: 'choose'; name: string; parts: Program[] }

export const nodesIn = (program: Program): MadeNode[] =>
  'node' in program ? [program.node] : program.parts.flatMap(nodesIn)

/** `children` are the definitions that it may start. */
export function drawProgram(dice: Dice, features: Set<Feature>, children: string[]): Program {
  let names = 0
  const task = (id: string): TaskNode => ({
    id,
    kind: 'task',
    ...dice.maybe(0.6, () => ({
      retry: { max_attempts: dice.between(1, 3), initial_ms: dice.duration(4_000) - 1, max_ms: 8_000 },
    })),
    ...dice.maybe(features.has('at_most_once') ? 0.5 : 0.1, () => ({ effect: 'at_most_once' })),
    ...dice.maybe(features.has('step_timeout') ? 0.3 : 0, () => ({ step_timeout_ms: dice.between(100, 5_000) })),
  })
  // Around a second, a body either sits a wait out or gives up its worker.
  const durationMs = (): number => dice.pick([dice.between(1, 2_500), dice.duration(20_000)])
  const keyed = new Set<string>()
  const node = (): MadeNode => {
    const id = `c${names++}`
    const kind = dice.pick([
      'task',
      'task',
      'task',
      'sleep',
      'wait_event',
      children.length > 0 ? 'subworkflow' : 'task',
    ])
    if (kind === 'task') return task(id)
    if (kind === 'sleep') return { id, kind, ms: durationMs() }
    if (kind === 'subworkflow')
      return { id, kind, definition: dice.pick(children), input: { ...CHILD_INPUT, n: '${input.n}' } }
    // With no key, only a signal reaches it.
    const isKeyless = features.has('signals') && dice.chance(0.5)
    const event = dice.pick(EVENT_NAMES)
    // A second wait for one event and key is refused while the first is open.
    const key = isKeyless || keyed.has(event) ? '' : '${input.key}'
    if (key) keyed.add(event)
    return { id, kind, event, key, timeout_ms: durationMs() }
  }
  const part = (level: number): Program => {
    if (level > 0 && (level > 2 || names > 6 || dice.chance(0.55)))
      return dice.chance(0.08)
        ? { does: 'leave', node: node() }
        : { does: 'make', node: node(), catches: dice.chance(0.8) }
    const does = level === 0 ? 'in_turn' : dice.pick(['in_turn', 'all', 'race', 'race', 'choose'])
    return { does, name: `${does}${names++}`, parts: dice.list(does === 'choose' ? 3 : 2, 3, () => part(level + 1)) }
  }
  return part(0)
}
