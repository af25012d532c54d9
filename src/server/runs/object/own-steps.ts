import type { GrantOrNeeds, LeaseRequest } from '../../../engine/index.ts'

/** What a session asks of whatever runs its steps inside the engine's Worker. `embedded.ts` is that. */
export interface OwnSteps {
  /** Whether the Queue need not hear of the pool's steps. */
  serves(pool: string): boolean
  /** An alarm, or a request that finds no body running, has limits of its own. */
  newInvocation(isAlarm: boolean): void
  /** Bodies died with an earlier instance of the object. */
  afterCrash(): void
  noteClaim(workerId: string): void
  /** The leases that the next transition should grant to this object, if they are ready by its end. */
  standingRequest(): LeaseRequest | undefined
  /** Called inside the commit, before the alarm is set. The bodies begin after it. */
  afterTransition(granted: GrantOrNeeds | undefined): void
  /** Aborts the bodies whose leases have ended. */
  abortEnded(): void
  /** When the alarm must fire: to go on from a fresh invocation, or to find out that the bodies have died. */
  nextAt(now: number): number
}
