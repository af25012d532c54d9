import type { JsonObject } from '../../../src/common/json-types.ts'
import type * as Def from '../../../src/definition/types.ts'
import type { Dice } from '../dice.ts'
import type { Feature } from './features.ts'
import { CANCEL_EVENT, CHILD_INPUT, EVENT_NAMES, POOLS, PRIORITIES, RATE, STEP_SLOTS } from './input.ts'
import { type Outline, Outliner } from './outline.ts'
import { drawGuard, drawReads, drawSource, NOTHING, type Readable, reference, resultOf, withMore } from './reads.ts'

/** Where a node stands. */
interface Place {
  readable: Readable
  /** The earlier steps of the sequences around it. */
  before: Outline[]
  /** The nearest foreach or loop around it. */
  repeatedBy?: 'foreach' | 'loop'
  isTopLevel?: boolean
  onFailure?: boolean
}

/** Writes one valid body. Its input is that of `drawInput`, and a step's output has `tag`, `n` and `items`. */
export class BodyWriter {
  readonly #dice: Dice
  readonly #features: Set<Feature>
  readonly #children: string[]
  readonly #longestMs: number

  /** `children` are the definitions that it may start, and `longestMs` bounds its sleeps and waits. */
  constructor(dice: Dice, features: Set<Feature>, children: string[], longestMs = 60_000) {
    this.#longestMs = longestMs
    this.#dice = dice
    this.#features = features
    this.#children = children
  }

  /** `maxNodes` bounds the top level. */
  write(maxNodes: number): Def.DefinitionBody {
    const dice = this.#dice
    const outliner = new Outliner(dice, this.#features, this.#children.length > 0, 3 * maxNodes)
    const outlines = dice.list(1, maxNodes, () => outliner.topLevel())
    const afterFailure = { ...NOTHING, earlier: outlines, facts: ['run.error', 'run.error_code', 'run.failed_step'] }
    return {
      steps: this.#inTurn(outlines, { readable: NOTHING, before: [], isTopLevel: true }),
      output: { tag: '${input.tag}', n: '${input.n}', items: '${input.items}', results: outlines.map(resultOf) },
      limits: {
        ...this.#with('ceilings', 0.4, () => ({ max_steps: dice.between(1, 14) })),
        ...this.#with('ceilings', 0.3, () => ({ max_cost_usd: this.#orSetting('usd', dice.between(1, 8)) })),
        ...this.#with('ceilings', 0.3, () => ({ run_timeout_ms: dice.duration(3 * this.#longestMs) })),
        ...this.#with('concurrency', 0.6, () => ({
          concurrency: {
            max: this.#orSetting('slots', dice.between(1, 2)),
            ...dice.maybe(0.5, () => ({ key: '${input.key}' })),
          },
        })),
      },
      ...this.#with('cancel_on', 0.6, () => ({
        cancel_on: [{ event: CANCEL_EVENT, key: '${input.key}', ...dice.maybe(0.3, () => ({ compensate: false })) }],
      })),
      ...this.#with('on_failure', 0.8, () => ({
        on_failure: this.#node(outliner.topLevel(), { readable: afterFailure, before: [], onFailure: true }),
      })),
    }
  }

  #with<const Fields extends object>(feature: Feature, probability: number, make: () => Fields): Partial<Fields> {
    return this.#dice.maybe(this.#features.has(feature) ? probability : 0, make)
  }

  #renders(probability: number): boolean {
    return this.#features.has('rendered_fields') && this.#dice.chance(probability)
  }

  #orSetting<Value>(name: string, value: Value): Value | string {
    return this.#renders(0.5) ? reference(`input.settings.${name}`) : value
  }

  /** A step's `n` may be 0 or missing, which is out of bounds. */
  #duration(readable: Readable, durationMs: number): number | string {
    return this.#renders(0.2) ? reference(`${drawSource(this.#dice, readable)}.n`) : this.#orSetting('ms', durationMs)
  }

  #inTurn(outlines: Outline[], place: Place): Def.WorkflowNode[] {
    return outlines.map((outline, index) => {
      const previous = place.repeatedBy === 'loop' ? outlines.slice(index + 1) : []
      const earlier = outlines.slice(0, index)
      const readable = withMore(place.readable, { earlier, previous })
      return this.#node(outline, { ...place, readable, before: [...place.before, ...earlier] })
    })
  }

  #node(outline: Outline, outer: Place): Def.WorkflowNode {
    const dice = this.#dice
    const readable = withMore(outer.readable, { previous: outer.repeatedBy === 'loop' ? [outline] : [] })
    const afterwards = withMore(outer.readable, { earlier: [outline] })
    const guarded = dice.chance(outline.kind === 'fail' ? 0.7 : this.#features.has('guards') ? 0.2 : 0)
    const continues = outline.members.length > 0 ? 0.45 : outer.isTopLevel ? 0.35 : 0.2
    return {
      ...this.#fields(outline, { ...outer, readable }, afterwards),
      ...(guarded && { when: drawGuard(dice, readable) }),
      ...dice.maybe(continues, () => ({ on_error: dice.pick(['continue', 'continue', 'continue', 'fail_run']) })),
      ...this.#with('end_when', outer.onFailure ? 0 : 0.15, () => ({ end_when: drawGuard(dice, afterwards) })),
    }
  }

  /** `afterwards` is what is readable once the node has ended. */
  #fields(outline: Outline, place: Place, afterwards: Readable): Def.WorkflowNode {
    const dice = this.#dice
    const { id, kind } = outline
    const { readable } = place
    const undo = () => (place.onFailure ? {} : this.#compensation(outline, afterwards))
    switch (kind) {
      case 'task':
      case 'agent':
        return {
          id,
          kind,
          ...dice.maybe(0.85, () => ({ input: this.#input(readable) })),
          ...this.#work(),
          ...this.#with('step_timeout', 0.25, () => ({ claim_timeout_ms: dice.between(100, this.#longestMs) })),
          ...undo(),
        }
      case 'subworkflow':
        return {
          id,
          kind,
          input: { ...this.#input(readable), ...CHILD_INPUT },
          definition: this.#orSetting('child', dice.pick(this.#children)),
          ...this.#with('republish', 0.5, () => ({ version: dice.pick([1, 'latest']) })),
          ...this.#with('pools', 0.3, () => ({ priority: this.#orSetting('priority', dice.pick(PRIORITIES)) })),
          ...undo(),
        }
      case 'sleep':
        return { id, kind, ms: this.#duration(readable, dice.duration(this.#longestMs) - 1) }
      case 'sleep_until':
        return { id, kind, at: '${input.at}' }
      case 'wait_event':
        return { ...this.#wait(id, place), ...undo() }
      case 'fail':
        return { id, kind, message: `${id} refused \${${drawSource(dice, readable)}.n ?? "all"}` }
      default:
        return this.#container(outline, kind, place)
    }
  }

  #container({ id, members, hasOwnOutput }: Outline, kind: Def.ContainerNode['kind'], place: Place): Def.ContainerNode {
    const dice = this.#dice
    const inside = { ...place, isTopLevel: false }
    const branches = () => members.map((member) => this.#node(member, inside))
    const body = members[0] as Outline
    const repeated = (repeatedBy: Place['repeatedBy'], numbers: string[]): Place => ({
      ...inside,
      repeatedBy,
      readable: withMore(place.readable, { numbers }),
    })
    switch (kind) {
      case 'sequence': {
        const output = () => ({ output: this.#input(withMore(place.readable, { earlier: members })) })
        return { id, kind, steps: this.#inTurn(members, inside), ...(hasOwnOutput && output()) }
      }
      case 'switch': {
        const needsGuard = (index: number): boolean => index < members.length - 1 || dice.chance(0.4)
        const guard = (index: number) => needsGuard(index) && { when: drawGuard(dice, place.readable) }
        return { id, kind, branches: branches().map((branch, index) => ({ ...branch, ...guard(index) })) }
      }
      case 'parallel': {
        const { id: named } = dice.pick(members)
        const endsWith = members.map(({ id }) => id).filter((id) => id === named || dice.chance(0.5))
        return { id, kind, branches: branches(), ...this.#with('ends_with', 0.7, () => ({ ends_with: endsWith })) }
      }
      case 'foreach':
        return {
          id,
          kind,
          over: place.isTopLevel && dice.chance(0.5) ? 'input.long' : `${drawSource(dice, place.readable)}.items`,
          body: this.#node(body, repeated('foreach', ['item', 'index', `items.${id}`])),
          ...dice.maybe(0.5, () => ({ concurrency: dice.between(1, 2) })),
          ...dice.maybe(0.05, () => ({ max_items: 2 })),
          ...this.#with('tolerate', 0.8, () => ({
            tolerate: dice.chance(0.6) ? { count: dice.between(0, 2) } : { percent: dice.pick([34, 50, 100]) },
          })),
        }
      case 'loop': {
        const round = repeated('loop', ['iter.index'])
        const ended = withMore(round.readable, { earlier: [body, ...(body.kind === 'sequence' ? body.members : [])] })
        return {
          id,
          kind,
          body: this.#node(body, round),
          max_iterations: dice.between(1, 3),
          ...dice.maybe(0.6, () => ({ until: drawGuard(dice, ended), on_max: dice.pick(['succeed', 'fail']) })),
          ...dice.maybe(0.4, () => ({ interval_ms: dice.duration(this.#longestMs / 3) })),
        }
      }
    }
  }

  #wait(id: string, { readable, before }: Place): Def.WaitEventNode {
    const dice = this.#dice
    const timeoutMs = dice.chance(0.5) ? dice.between(1, this.#longestMs) : dice.duration(this.#longestMs)
    return {
      id,
      kind: 'wait_event',
      event: dice.pick([EVENT_NAMES[0], EVENT_NAMES[0], EVENT_NAMES[1], [...EVENT_NAMES]]),
      key: '${input.key}',
      timeout_ms: this.#duration(readable, timeoutMs),
      ...dice.maybe(0.15, () => ({ timeout_at: '${input.at}' })),
      ...dice.maybe(0.2, () => ({ accept_parked: false })),
      ...dice.maybe(before.length > 0 ? 0.2 : 0, () => ({ accept_since: dice.pick(before).id })),
      ...dice.maybe(0.7, () => ({ on_timeout: 'continue' })),
    }
  }

  #input(readable: Readable): JsonObject {
    const n = reference(`${drawSource(this.#dice, readable)}.n ?? 5`)
    return { tag: '${input.tag}', n, items: '${input.items}', reads: drawReads(this.#dice, readable) }
  }

  #compensation({ id }: Outline, readable: Readable): { compensate?: Def.Compensation } {
    const dice = this.#dice
    const input = () => ({ input: { undone: reference(`steps.${id}.output`), reads: drawReads(dice, readable) } })
    return this.#with('compensation', 0.6, () => ({
      compensate: {
        id: `undo_${id}`,
        ...dice.maybe(0.9, input),
        ...this.#work(),
        ...dice.maybe(0.4, () => ({ when_unknown: true })),
      },
    }))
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
      ...this.#with('pools', 0.6, () => ({ pool: this.#orSetting('pool', dice.pick(POOLS)) })),
      ...this.#with('pools', 0.5, () => ({ priority: this.#orSetting('priority', dice.pick(PRIORITIES)) })),
      ...this.#with('rate', 0.6, () => ({ rate: { ...RATE, max: this.#orSetting('rate', RATE.max) } })),
      ...this.#with('concurrency', 0.5, () => {
        const [key, max] = dice.pick(Object.entries(STEP_SLOTS))
        return { concurrency: { key, max: this.#orSetting(key, max) } }
      }),
    }
  }
}
