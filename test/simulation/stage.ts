import type { Profile } from '../../src/testing/memory/distance.ts'
import type { MemoryWorld } from '../../src/testing/memory/index.ts'
import type { Dice } from './dice.ts'
import type { FaultInjector } from './faults.ts'
import type { Feature } from './generator/features.ts'
import type { Ledger } from './ledger.ts'
import type { Network } from './network.ts'

export const PROJECT = 'default'

/** What the actors of one seed share. */
export interface Stage {
  world: MemoryWorld
  profile: Profile
  dice: Dice
  features: Set<Feature>
  injector: FaultInjector
  network: Network
  ledger: Ledger
  /** Lets an actor go on by itself. A throw fails the seed. */
  spawn(actor: Promise<unknown>): void
  /** `ensure` for code whose throws the product would catch. */
  require(holds: unknown, check: string, evidence?: unknown): void
  /** For an error that the SDK rides out. It fails the seed unless a fault explains it. */
  tolerate(error: Error): void
}

/** A random pause of up to `maxMs`. */
export const pauseUpTo = ({ world, dice }: Stage, maxMs: number): Promise<void> =>
  world.clock.sleep(dice.chance(0.3) ? dice.between(0, maxMs) : dice.duration(maxMs) - 1)
