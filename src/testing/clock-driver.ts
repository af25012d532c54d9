import { clearTimeout, setTimeout } from 'node:timers'
import { setImmediate } from 'node:timers/promises'
import type { MemoryWorld } from './memory/index.ts'

/** Longer than a long poll. After this long with no commit, only an alarm or a `setTimer` can change anything. */
const QUIET_MS = 61_000
/** Real time for the test to do something else, before its open wait is rejected as endless. */
const STUCK_AFTER_MS = 1_000
const NEVER = Number.POSITIVE_INFINITY

/** A request that the router has not finished with. */
export interface OpenRequest {
  /** Whether someone needs its answer to go on. A worker's long poll is not awaited. */
  readonly awaited: boolean
  /** Whether it waits for the simulated platform, and not for real I/O such as a module being loaded. */
  readonly parked: boolean
  /** Called when nothing is left that could answer it. */
  giveUp(): void
}

/**
 * Decides when virtual time moves: only while the test waits for the engine, and never faster than real time while a
 * body is at work. So a body that awaits real I/O keeps its lease, and one that hangs still meets its timeout.
 */
export class ClockDriver {
  readonly #world: MemoryWorld
  readonly #requests = new Set<OpenRequest>()
  /** For each body that is running, how many things on the virtual clock it awaits. A suspended one does so for good. */
  readonly #waits = new WeakMap<object, number>()
  /** The bodies that await none, and so are at work. */
  readonly #working = new Set<object>()
  /** Instants that a jump must not pass. */
  readonly #timers = new Set<{ atMs: number }>()
  readonly #goals = new Set<{ atMs: number; reached(): void }>()
  #lastCommit = { count: 0, atMs: 0 }
  #running = false
  #stopped = false
  #onChange: (() => void) | undefined

  constructor(world: MemoryWorld) {
    this.#world = world
  }

  track(request: OpenRequest, open: boolean): void {
    if (open) this.#requests.add(request)
    else this.#requests.delete(request)
    this.wake()
  }

  setRunning(body: object, running: boolean): void {
    this.#setWaits(body, running ? 0 : undefined)
  }

  /** The body does not hold the clock while it waits for something that needs the clock to move. */
  idleUntil<Value>(body: object, awaited: Promise<Value>): Promise<Value> {
    const count = (change: number): void => {
      const waits = this.#waits.get(body)
      if (waits !== undefined) this.#setWaits(body, waits + change)
    }
    const over = (): void => count(-1)
    count(1)
    awaited.then(over, over)
    return awaited
  }

  /** A timer that fires on time. Those set straight on the clock, such as the ends of long polls, may be jumped over. */
  setTimer(delayMs: number, fire: () => void): () => void {
    const timer = { atMs: this.#world.clock.now() + delayMs }
    this.#timers.add(timer)
    const cancel = this.#world.clock.after(delayMs, () => {
      this.#timers.delete(timer)
      fire()
    })
    return () => {
      this.#timers.delete(timer)
      cancel()
    }
  }

  /** Resolves once the clock is there, all that was due has happened, and no body is at work. */
  advance(durationMs: number): Promise<void> {
    return new Promise((reached) => {
      this.#goals.add({ atMs: this.#world.clock.now() + durationMs, reached })
      this.wake()
    })
  }

  stop(): void {
    this.#stopped = true
    this.wake()
  }

  wake(): void {
    this.#onChange?.()
    if (!this.#running) void this.#run()
  }

  #setWaits(body: object, waits: number | undefined): void {
    if (waits === undefined) this.#waits.delete(body)
    else this.#waits.set(body, waits)
    if (waits === 0) this.#working.add(body)
    else this.#working.delete(body)
    this.wake()
  }

  async #run(): Promise<void> {
    this.#running = true
    while (!this.#stopped) {
      do await setImmediate()
      while ([...this.#requests].some(({ parked }) => !parked))
      for (const fault of this.#world.logged.splice(0)) console.error(fault)
      if (this.#fireDue()) continue
      const awaited = [...this.#requests].filter((request) => request.awaited)
      if (this.#goals.size === 0 && awaited.length === 0) break
      await this.#move(awaited)
    }
    this.#running = false
  }

  #fireDue(): boolean {
    const { clock, counts } = this.#world
    if (counts.commits !== this.#lastCommit.count) this.#lastCommit = { count: counts.commits, atMs: clock.now() }
    return clock.fireNext(clock.now())
  }

  async #move(awaited: OpenRequest[]): Promise<void> {
    const { clock } = this.#world
    const goalMs = earliest(this.#goals)
    if (this.#working.size > 0) {
      // At a goal the clock stands still until the bodies end.
      const stopMs = goalMs > clock.now() ? Math.min(clock.nextDueMs(), goalMs) : NEVER
      if (!(await this.#changesWithin(stopMs - clock.now()))) clock.skipTo(stopMs)
    } else if (goalMs <= clock.now()) {
      for (const goal of this.#goals) if (goal.atMs <= clock.now() && this.#goals.delete(goal)) goal.reached()
    } else if (clock.now() - this.#lastCommit.atMs < QUIET_MS) {
      clock.skipTo(Math.min(clock.nextDueMs(), goalMs, clock.now() + QUIET_MS))
    } else {
      const alarms = this.#world.objects().map(({ alarmMs = NEVER }) => ({ atMs: alarmMs }))
      const stopMs = Math.min(goalMs, earliest(alarms), earliest(this.#timers))
      if (stopMs < NEVER) clock.skipTo(stopMs)
      else if (!(await this.#changesWithin(STUCK_AFTER_MS))) for (const request of awaited) request.giveUp()
    }
  }

  /** Waits in real time. */
  #changesWithin(realMs: number): Promise<boolean> {
    return new Promise((resolve) => {
      const finish = (changed: boolean): void => {
        clearTimeout(timer)
        this.#onChange = undefined
        resolve(changed)
      }
      const timer = setTimeout(finish, Math.min(realMs, 2 ** 31 - 1), false)
      this.#onChange = () => finish(true)
    })
  }
}

function earliest(instants: Iterable<{ atMs: number }>): number {
  return [...instants].reduce((first, { atMs }) => Math.min(first, atMs), NEVER)
}
