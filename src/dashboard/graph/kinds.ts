/** How each kind of node is drawn and described. A new kind needs a line here, and an icon. */
import type { AnyNode } from '../../definition/plan.ts'
import { eventsOf } from '../../definition/tree.ts'
import type { Guard, NodeKind, NodeOf, Operator } from '../../definition/types.ts'
import { count, counted, duration } from '../format.ts'

/** `steps` run one after another, `branches` side by side, `choices` each under a guard, and a `body` many times. */
export type Layout = 'steps' | 'branches' | 'choices' | 'body'

interface KindView<Node> {
  /** What it does, in a few words. */
  summary(node: Node): string
  /** What may end it early or let it pass, which stays on show beside its progress. */
  rule?(node: Node): string | undefined
  layout?: Layout
}

const inPool = (kind: string, pool: string | undefined): string => (pool ? `${kind} in ${pool}` : kind)
const atPriority = (priority?: number | string): string => (priority === undefined ? '' : ` at priority ${priority}`)

const KINDS: { [Kind in NodeKind]: KindView<NodeOf<Kind>> } = {
  task: { summary: ({ pool, priority }) => inPool('task', pool) + atPriority(priority) },
  agent: { summary: ({ pool, priority }) => inPool('agent', pool) + atPriority(priority) },
  sleep: { summary: ({ ms }) => `sleep ${typeof ms === 'number' ? duration(ms) : ms}` },
  sleep_until: { summary: ({ at }) => `until ${at}` },
  wait_event: { summary: (node) => `on ${eventsOf(node).join(' or ')}` },
  subworkflow: { summary: ({ definition, priority }) => `run ${definition}${atPriority(priority)}` },
  fail: { summary: ({ message }) => `fail: ${message}` },
  sequence: { layout: 'steps', summary: ({ steps }) => counted(steps.length, 'step') },
  switch: { layout: 'choices', summary: ({ branches }) => `first match of ${count(branches.length)}` },
  parallel: {
    layout: 'branches',
    summary: ({ branches }) => `${count(branches.length)} at once`,
    rule: ({ ends_with }) => ends_with && `ends with ${ends_with.join(' or ')}`,
  },
  foreach: {
    layout: 'body',
    summary: ({ over }) => `each of ${over}`,
    rule: ({ tolerate }) =>
      tolerate && `${'count' in tolerate ? count(tolerate.count) : `${tolerate.percent}%`} may fail`,
  },
  loop: {
    layout: 'body',
    summary: ({ max_iterations }) => `up to ${counted(max_iterations, 'round')}`,
    rule: ({ until }) => until && `until ${describeGuard(until)}`,
  },
}

export const kindOf = (node: AnyNode): NodeKind => node.kind ?? 'task'

export function viewOf(node: AnyNode): { summary: string; rule?: string; layout?: Layout } {
  const { summary, rule, layout }: KindView<AnyNode> = KINDS[kindOf(node)]
  return { summary: summary(node), rule: rule?.(node), layout }
}

const SIGNS: Record<Exclude<Operator, 'exists'>, string> = {
  eq: '=',
  ne: '≠',
  lt: '<',
  lte: '≤',
  gt: '>',
  gte: '≥',
  in: 'in',
  matches: 'matches',
}

export function describeGuard(guard: Guard): string {
  const operand = (inner: Guard): string => ('path' in inner ? describeGuard(inner) : `(${describeGuard(inner)})`)
  if ('all' in guard) return guard.all.map(operand).join(' and ')
  if ('any' in guard) return guard.any.map(operand).join(' or ')
  if ('not' in guard) return `not (${describeGuard(guard.not)})`
  const { path, op, value } = guard
  return op === 'exists' ? `${path} exists` : `${path} ${SIGNS[op]} ${JSON.stringify(value)}`
}

export const guardOf = (node: AnyNode): string | undefined =>
  'when' in node && node.when ? describeGuard(node.when) : undefined

/** What a details panel says of a node, with or without a run. */
export function factsOfNode(node: AnyNode): Record<string, string | undefined> {
  const { summary, rule } = viewOf(node)
  return {
    description: node.description,
    does: rule ? `${summary}; ${rule}` : summary,
    'runs if': guardOf(node),
    'ends the run if': 'end_when' in node && node.end_when ? describeGuard(node.end_when) : undefined,
    'if it fails': 'on_error' in node && node.on_error === 'continue' ? 'the run goes on' : undefined,
  }
}
