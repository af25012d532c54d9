import { SeededRandom } from '../../src/testing/memory/index.ts'

export class Dice extends SeededRandom {
  chance(probability: number): boolean {
    return probability > 0 && this.fraction() < probability
  }

  /** Both bounds included. */
  between(low: number, high: number): number {
    return low + Math.floor(this.fraction() * (high - low + 1))
  }

  pick<const Choice>(choices: readonly Choice[]): Choice {
    return choices[this.between(0, choices.length - 1)] as Choice
  }

  /** Up to `maxMs`, with milliseconds as likely as seconds: races hide at every scale. */
  duration(maxMs: number): number {
    return Math.floor((maxMs + 1) ** this.fraction())
  }

  list<Item>(low: number, high: number, make: (index: number) => Item): Item[] {
    return Array.from({ length: this.between(low, high) }, (_, index) => make(index))
  }

  /** Fields to spread into an object, or none. */
  maybe<const Fields extends object>(probability: number, make: () => Fields): Partial<Fields> {
    return this.chance(probability) ? make() : {}
  }
}
