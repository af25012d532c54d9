import type { Json } from '../../../src/common/json-types.ts'
import type { Guard } from '../../../src/definition/types.ts'
import type { Dice } from '../dice.ts'
import type { Outline } from './outline.ts'

/** What the templates and guards at one place in a definition may read. */
export interface Readable {
  /** Nodes that have ended in this item or round. */
  earlier: Outline[]
  /** Nodes as they were in the round before. */
  previous: Outline[]
  /** Numbers, such as `item`, `iter.index` and `items.<id>`. */
  numbers: string[]
  /** Any other paths. */
  facts: string[]
}

export const NOTHING: Readable = { earlier: [], previous: [], numbers: [], facts: [] }

export function withMore(readable: Readable, more: Partial<Readable>): Readable {
  const { earlier = [], previous = [], numbers = [], facts = [] } = more
  return {
    earlier: [...readable.earlier, ...earlier],
    previous: [...readable.previous, ...previous],
    numbers: [...new Set([...readable.numbers, ...numbers])],
    facts: [...readable.facts, ...facts],
  }
}

export const reference = (path: string): string => `\${${path}}`

const hasOutput = ({ kind }: Outline): boolean => kind !== 'sleep' && kind !== 'sleep_until' && kind !== 'fail'

/** The paths under `steps.<id>` that show how a node ended. */
function resultPaths(node: Outline): string[] {
  const own = ['status', ...(hasOutput(node) ? ['output'] : [])]
  switch (node.kind) {
    case 'switch':
      return [...own, 'branch']
    case 'parallel':
      return [...own, ...node.members.flatMap((branch) => resultPaths(branch).map((path) => `${branch.id}.${path}`))]
    case 'foreach':
      return [...own, 'outputs.length', 'errors.length']
    case 'loop':
      return [...own, 'outputs', 'exhausted']
    case 'wait_event':
      return [...own, 'event']
    case 'fail':
      return [...own, 'error.class', 'error.message']
    default:
      return own
  }
}

export const resultOf = (node: Outline): string[] =>
  resultPaths(node).map((path) => reference(`steps.${node.id}.${path}`))

/** The paths in a node's output to objects that hold `n` and `items`, if all went well. */
function pathsInOutput(node: Outline): string[] {
  const { kind, members, hasOwnOutput } = node
  if (kind === 'parallel')
    return members.flatMap((branch) => pathsInOutput(branch).map((path) => `.${branch.id}${path}`))
  if (kind === 'foreach') return members.flatMap(pathsInOutput).map((path) => `[0]${path}`)
  if (kind === 'sequence' && !hasOwnOutput) return members.slice(-1).flatMap(pathsInOutput)
  if (kind === 'switch' || kind === 'loop') return members.flatMap(pathsInOutput)
  return hasOutput(node) ? [''] : []
}

const outputPaths = (node: Outline): string[] => pathsInOutput(node).map((path) => `steps.${node.id}.output${path}`)

/** A path to something that most likely has `n` and `items`. */
export function drawSource(dice: Dice, { earlier, previous }: Readable): string {
  return dice.pick(['input', 'input', ...[...earlier, ...previous].flatMap(outputPaths)])
}

export function drawGuard(dice: Dice, readable: Readable): Guard {
  const { earlier, numbers } = readable
  if (earlier.length > 0 && dice.chance(0.15))
    return { path: `steps.${dice.pick(earlier).id}.status`, op: dice.pick(['eq', 'ne']), value: 'succeeded' }
  const path = numbers.length > 0 && dice.chance(0.4) ? dice.pick(numbers) : `${drawSource(dice, readable)}.n`
  const test = { path, op: dice.pick(['lt', 'gte', 'ne']), value: dice.between(1, 7) }
  return dice.chance(0.2) ? { not: test } : test
}

/** A template that shows a sample of what is readable, for the oracle to compare. */
export function drawReads(dice: Dice, { earlier, previous, numbers, facts }: Readable): Json[] {
  const some = (nodes: Outline[]): Outline[] => (nodes.length > 0 ? dice.list(1, 2, () => dice.pick(nodes)) : [])
  const outputs = some(previous.filter(hasOutput)).map(({ id }) => `steps.${id}.output`)
  return [...some(earlier).map(resultOf), ...[...outputs, ...numbers, ...facts].map(reference)]
}
