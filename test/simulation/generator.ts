import type * as Def from '../../src/definition/types.ts'
import type { Dice } from './dice.ts'

export const EVENT_NAMES = ['paid', 'declined'] as const
export const CANCEL_EVENT = 'withdrawn'
export const POOL = 'heavy'
export const RATE = { key: 'api', max: 2, per_ms: 3_000 }

const FEATURES = [
  'wait_event',
  'sleep',
  'parallel',
  'foreach',
  'loop',
  'subworkflow',
  'guards',
  'at_most_once',
  'step_timeout',
  'compensation',
  'ceilings',
  'concurrency',
  'rate',
  'pools',
  'cancel_on',
  'cancel',
  'pause',
  'retry',
  'signals',
  'broadcast',
  'erasure',
  'schedule',
  'republish',
  'reshard',
] as const

export type Feature = (typeof FEATURES)[number] | 'crowd'

/** Many runs that wait on the same keys and keep being pulled away, so that events pass from one wait to the next. */
export const CROWD = new Set<Feature>(['crowd', 'wait_event', 'cancel', 'signals'])

/** A seed uses a few features heavily. That meets more of their pairings than using all of them a little. */
export function drawFeatures(dice: Dice): Set<Feature> {
  const share = dice.pick([0.2, 0.35, 0.5])
  return new Set(FEATURES.filter((feature) => dice.chance(feature === 'wait_event' ? 0.6 : share)))
}

/** Writes one valid body. Every run's input has `tag`, `n`, `items`, `key` and `at`; every step's output has the first three. */
export class BodyWriter {
  readonly #dice: Dice
  readonly #features: Set<Feature>
  readonly #children: string[]
  readonly #earlier: Def.WorkflowNode[] = []
  readonly #longestMs: number
  #ids = 0

  /** `children` are the definitions that it may start, and `longestMs` bounds its sleeps and waits. */
  constructor(dice: Dice, features: Set<Feature>, children: string[], longestMs = 60_000) {
    this.#longestMs = longestMs
    this.#dice = dice
    this.#features = features
    this.#children = children
  }

  write(maxNodes: number): Def.DefinitionBody {
    const dice = this.#dice
    for (let left = dice.between(1, maxNodes); left > 0; left--) {
      const node = { ...this.#node(), ...this.#flow() }
      this.#earlier.push(node)
      Object.assign(
        node,
        this.#with('guards', 0.1, () => ({ end_when: this.#guard() })),
      )
    }
    const results = this.#earlier.map(({ id, kind }) => [
      `\${steps.${id}.status}`,
      ...(kind.startsWith('sleep') ? [] : [`\${steps.${id}.output}`]),
    ])
    return {
      steps: this.#earlier,
      output: { tag: '${input.tag}', n: '${input.n}', items: '${input.items}', results },
      limits: {
        ...this.#with('ceilings', 0.4, () => ({ max_steps: dice.between(1, 10) })),
        ...this.#with('ceilings', 0.3, () => ({ max_cost_usd: dice.between(1, 8) })),
        ...this.#with('ceilings', 0.3, () => ({ run_timeout_ms: dice.duration(3 * this.#longestMs) })),
        ...this.#with('concurrency', 0.6, () => ({
          concurrency: { max: dice.between(1, 2), ...dice.maybe(0.5, () => ({ key: '${input.key}' })) },
        })),
      },
      ...this.#with('cancel_on', 0.6, () => ({
        cancel_on: [{ event: CANCEL_EVENT, key: '${input.key}', ...dice.maybe(0.3, () => ({ compensate: false })) }],
      })),
    }
  }

  #with<const Fields extends object>(feature: Feature, probability: number, make: () => Fields): Partial<Fields> {
    return this.#dice.maybe(this.#features.has(feature) ? probability : 0, make)
  }

  #node(): Def.WorkflowNode {
    const dice = this.#dice
    const kinds = ['wait_event', 'wait_event', 'sleep', 'parallel', 'foreach', 'loop'] as const
    if (this.#features.has('crowd')) return this.#wait(`s${this.#ids++}`)
    const kind = dice.pick(['member', 'member', ...kinds.filter((feature) => this.#features.has(feature))])
    if (kind === 'member') return this.#member([])
    const id = `s${this.#ids++}`
    switch (kind) {
      case 'sleep':
        return dice.chance(0.6)
          ? { id, kind, ms: dice.duration(this.#longestMs) - 1 }
          : { id, kind: 'sleep_until', at: '${input.at}' }
      case 'wait_event':
        return this.#wait(id)
      case 'parallel':
        return { id, kind, branches: dice.list(1, 3, () => ({ ...this.#member([]), ...this.#flow() })) }
      case 'foreach':
        return {
          id,
          kind,
          over: `${this.#source()}.items`,
          body: { ...this.#member(['${item}', '${index}']), ...this.#flow('item') },
          ...dice.maybe(0.6, () => ({ concurrency: dice.between(1, 2) })),
          ...dice.maybe(0.05, () => ({ max_items: 2 })),
        }
      case 'loop': {
        const latest = `steps.s${this.#ids}.output.n`
        return {
          id,
          kind,
          body: { ...this.#member(['${iter.index}', `\${${latest}}`]), ...this.#flow() },
          max_iterations: dice.between(1, 3),
          ...dice.maybe(0.6, () => ({
            until: { path: latest, op: 'lt', value: 4 },
            on_max: dice.pick(['succeed', 'fail']),
          })),
          ...dice.maybe(0.4, () => ({ interval_ms: dice.duration(this.#longestMs / 3) })),
        }
      }
    }
  }

  #wait(id: string): Def.WaitEventNode {
    const dice = this.#dice
    return {
      id,
      kind: 'wait_event',
      event: dice.pick([EVENT_NAMES[0], EVENT_NAMES[0], EVENT_NAMES[1], [...EVENT_NAMES]]),
      key: '${input.key}',
      timeout_ms: dice.chance(0.5) ? dice.between(1, this.#longestMs) : dice.duration(this.#longestMs),
      ...dice.maybe(0.15, () => ({ timeout_at: '${input.at}' })),
      ...dice.maybe(0.2, () => ({ accept_parked: false })),
      ...dice.maybe(this.#earlier.length > 0 ? 0.2 : 0, () => ({ accept_since: dice.pick(this.#earlier).id })),
      ...dice.maybe(0.7, () => ({ on_timeout: 'continue' })),
    }
  }

  /** `local` are the references that only this member may make. */
  #member(local: string[]): Def.MemberNode {
    const dice = this.#dice
    const id = `s${this.#ids++}`
    const input = {
      tag: '${input.tag}',
      n: `\${${this.#source()}.n ?? 5}`,
      items: '${input.items}',
      key: '${input.key}',
      at: '${input.at}',
      local,
    }
    const undo = this.#with('compensation', 0.6, () => ({
      compensate: { id: `undo_${id}`, input: { undone: `\${steps.${id}.output}` }, ...this.#work() },
    }))
    if (this.#children.length > 0 && dice.chance(0.45)) {
      const version = this.#with('republish', 0.5, () => ({ version: dice.pick([1, 'latest']) }))
      return { id, kind: 'subworkflow', definition: dice.pick(this.#children), input, ...version, ...undo }
    }
    return { id, kind: dice.pick(['task', 'agent']), ...dice.maybe(0.85, () => ({ input })), ...this.#work(), ...undo }
  }

  #work(): Omit<Def.Work, 'id' | 'input'> {
    const dice = this.#dice
    return {
      ...dice.maybe(0.6, () => ({
        retry: {
          max_attempts: dice.between(1, 4),
          backoff: dice.pick(['fixed', 'exponential']),
          initial_ms: dice.duration(this.#longestMs / 10) - 1,
          max_ms: 8_000,
        },
      })),
      ...this.#with('at_most_once', 0.6, () => ({ effect: 'at_most_once' })),
      ...this.#with('step_timeout', 0.4, () => ({ step_timeout_ms: dice.between(100, this.#longestMs / 4) })),
      ...this.#with('pools', 0.4, () => ({ pool: POOL })),
      ...this.#with('rate', 0.6, () => ({ rate: RATE })),
    }
  }

  #flow(path?: string): Pick<Def.TaskNode, 'when' | 'on_error'> {
    return {
      ...this.#with('guards', 0.25, () => ({ when: this.#guard(path) })),
      ...this.#dice.maybe(0.35, () => ({ on_error: this.#dice.pick(['continue', 'continue', 'fail_run']) })),
    }
  }

  #guard(path = `${this.#source()}.n`): Def.Guard {
    const test = { path, op: this.#dice.pick(['lt', 'gte', 'ne']), value: this.#dice.between(2, 7) }
    return this.#dice.chance(0.2) ? { not: test } : test
  }

  /** A path to something that has `n` and `items`, if its step succeeded. */
  #source(): string {
    const outputs = this.#earlier.flatMap((node) => {
      if (node.kind === 'parallel') return node.branches.map((branch) => `steps.${node.id}.${branch.id}.output`)
      if (node.kind === 'foreach') return [`steps.${node.id}.outputs[0]`]
      return node.kind.startsWith('sleep') ? [] : [`steps.${node.id}.output`]
    })
    return this.#dice.pick(['input', 'input', ...outputs])
  }
}
