import type { NodeKind } from '../../../src/definition/types.ts'
import type { Dice } from '../dice.ts'
import type { Feature } from './features.ts'

const MAX_LEVELS = 16

/** A node before it has templates, which may name nodes that come after it. */
export interface Outline {
  id: string
  kind: NodeKind
  members: Outline[]
  /** For a sequence: it has an `output` template. */
  hasOwnOutput: boolean
}

/** Draws the trees of one definition. */
export class Outliner {
  readonly #dice: Dice
  readonly #features: Set<Feature>
  readonly #hasChildren: boolean
  #ids = 0
  /** Past this many nodes it opens no more containers. */
  readonly #budget: number

  constructor(dice: Dice, features: Set<Feature>, hasChildren: boolean, budget: number) {
    this.#dice = dice
    this.#features = features
    this.#hasChildren = hasChildren
    this.#budget = budget
  }

  topLevel(): Outline {
    if (this.#features.has('crowd')) return this.#crowded()
    return this.#features.has('nesting') && this.#dice.chance(0.01) ? this.#deepest(1) : this.#node(1, 0)
  }

  #make(kind: NodeKind, members: () => Outline[] = () => []): Outline {
    return {
      id: `s${this.#ids++}`,
      kind,
      members: members(),
      hasOwnOutput: kind === 'sequence' && this.#dice.chance(0.4),
    }
  }

  /** `iterations` counts the foreach and loop nodes around it, each of which multiplies the work. */
  #node(level: number, iterations: number, likely: NodeKind[] = []): Outline {
    const dice = this.#dice
    const nests = level === 1 || (this.#features.has('nesting') && level < 5 && this.#ids < this.#budget)
    const containers: NodeKind[] = ['sequence', 'switch', 'parallel', 'parallel', ...likely]
    if (iterations < 2) containers.push('foreach', 'loop')
    const kinds = nests ? containers.filter((kind) => this.#features.has(kind as Feature)) : []
    if (kinds.length === 0 || dice.chance(likely.length > 0 ? 0.35 : 0.5)) return this.#leaf()
    const kind = dice.pick(kinds)
    if (kind === 'foreach' || kind === 'loop')
      return this.#make(kind, () => [this.#node(level + 1, iterations + 1, ['sequence', 'sequence'])])
    const member = (): Outline => this.#node(level + 1, iterations, kind === 'parallel' ? ['sequence', 'sequence'] : [])
    return this.#make(kind, () => dice.list(dice.chance(0.15) ? 1 : 2, 3, member))
  }

  #leaf(): Outline {
    const dice = this.#dice
    const kinds: NodeKind[] = ['task', 'task', 'agent', 'agent']
    if (this.#hasChildren) kinds.push('subworkflow', 'subworkflow')
    if (this.#features.has('wait_event')) kinds.push('wait_event', 'wait_event')
    if (this.#features.has('sleep')) kinds.push(dice.pick(['sleep', 'sleep', 'sleep_until']))
    if (this.#features.has('fail')) kinds.push('fail')
    return this.#make(dice.pick(kinds))
  }

  #deepest(level: number): Outline {
    if (level === MAX_LEVELS) return this.#leaf()
    const kind = this.#dice.pick(['sequence', 'switch', 'parallel'])
    return this.#make(kind, () => [
      ...this.#dice.list(0, level % 4 === 0 ? 1 : 0, () => this.#leaf()),
      this.#deepest(level + 1),
    ])
  }

  #crowded(): Outline {
    const wait = (): Outline => this.#make('wait_event')
    return this.#dice.chance(0.3) ? this.#make('parallel', () => this.#dice.list(2, 3, wait)) : wait()
  }
}
