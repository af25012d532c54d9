import type { ObjectKind } from '../../server/platform/ports.ts'
import { dispatch } from '../../server/platform/rpc.ts'
import { Disk, type StoredAlarm } from './disk.ts'
import { Instance, type InstanceOwner, ObjectReset } from './instance.ts'
import type { ObjectClass, Socket, Surroundings } from './seams.ts'

const IDLE_EVICTION_MS = 10_000
const ALARM_RETRIES = 6
const FIRST_ALARM_RETRY_MS = 2_000

/** One Durable Object: its disk, its alarm, its listeners and whichever instance is in memory. */
export class MemoryObject implements InstanceOwner {
  readonly kind: ObjectKind
  readonly name: string
  readonly machine: number
  readonly clockOffsetMs: number
  readonly disk: Disk
  /** Oldest first. They outlive an eviction and are cut off by a restart. */
  readonly listeners = new Set<Socket>()
  /** No call sets out before this, which lies `firstUseMs` after the object was first addressed. */
  readonly reachableAtMs: number
  readonly #world: Surroundings
  readonly #objectClass: ObjectClass
  #instance: Instance | undefined
  #armed: { alarm: StoredAlarm; cancel: () => void } | undefined
  #handlingAlarm = false
  #confirmedAtMs = 0

  constructor(kind: ObjectKind, name: string, machine: number, world: Surroundings, objectClass: ObjectClass) {
    this.kind = kind
    this.name = name
    this.machine = machine
    this.clockOffsetMs = world.platformOn(machine).now() - world.clock.now()
    this.disk = new Disk(world.counts)
    this.reachableAtMs = world.clock.now() + world.distance.firstUseMs
    this.#world = world
    this.#objectClass = objectClass
  }

  /** Whether Cloudflare would be billing for its time. */
  get awake(): boolean {
    return this.#instance?.awake ?? false
  }

  get alarmMs(): number | undefined {
    return this.disk.alarm?.atMs
  }

  confirmation(): Promise<void> | undefined {
    const { clock } = this.#world
    if (this.#confirmedAtMs > clock.now()) return clock.sleep(this.#confirmedAtMs - clock.now())
    this.disk.confirmUpTo(clock.now())
    return undefined
  }

  receive(message: string, depth: number): Promise<string> {
    return this.#wake().serve(depth, (target) => dispatch(target, message))
  }

  accept(listener: Socket, depth: number): Promise<void> {
    return this.#wake().serve(depth, (target) => {
      if (target.hasNews?.(listener.topic)) listener.wake()
      else this.listeners.add(listener)
    })
  }

  evict(): boolean {
    if (this.awake) return false
    this.#endInstance()
    return true
  }

  restart(): void {
    const { disk } = this
    disk.rollBack(0)
    this.#confirmOldCommits()
    const unconfirmed = disk.unconfirmedCommits
    const lost = (unconfirmed > 0 && this.#world.faults.lostCommits?.(this, unconfirmed)) || 0
    disk.loseCommits(lost)
    if (lost > 0) this.#arm()
    this.#endInstance()
    for (const listener of this.listeners) listener.wake()
  }

  dropAlarm(): void {
    this.disk.alarm = undefined
    this.#arm()
  }

  async runAlarm(): Promise<void> {
    if (this.#handlingAlarm) return
    this.#handlingAlarm = true
    const { disk } = this
    const instance = this.#wake()
    const due = disk.alarm && disk.alarm.atMs <= this.#ownTime() ? disk.alarm : undefined
    instance.firing = due
    let next: StoredAlarm | undefined
    const stopTiming = this.#world.timeLimit('alarmMs', this)
    try {
      await instance.serve(0, (target) => target.alarm?.())
    } catch (error) {
      next = this.#retryAfter(error, due?.failures ?? 0)
    }
    stopTiming()
    if (due && disk.alarm === due) disk.alarm = next
    instance.firing = undefined
    this.#handlingAlarm = false
    this.#arm()
  }

  commit(): void {
    if (this.disk.uncommittedWrites === 0) return
    const fault = this.#world.faults.commit?.(this)
    this.#confirmOldCommits()
    if (fault !== 'reset_before') this.disk.commit(this.#world.clock.now())
    this.#confirmedAtMs = this.#world.clock.now() + this.#world.distance.commitMs
    if (fault) this.restart()
    this.#arm()
  }

  /** Even where a commit takes no time, one that nothing has waited for is not on disk in the same instant. */
  #confirmOldCommits(): void {
    const { clock, distance } = this.#world
    this.disk.confirmUpTo(clock.now() - Math.max(distance.commitMs, 1))
  }

  /** A reset is the platform's fault, and uses up no retry. */
  #retryAfter(error: unknown, failures: number): StoredAlarm | undefined {
    const atMs = this.#ownTime() + FIRST_ALARM_RETRY_MS * 2 ** failures
    if (error instanceof ObjectReset) return { atMs, failures }
    return failures < ALARM_RETRIES ? { atMs, failures: failures + 1 } : undefined
  }

  #arm(): void {
    const { clock, faults } = this.#world
    const { alarm } = this.disk
    if (alarm === this.#armed?.alarm) return
    this.#armed?.cancel()
    this.#armed = undefined
    if (!alarm) return
    const fire = (): void => {
      if (this.disk.alarm !== alarm) return
      // If a handler is still running, this alarm is armed again as it ends.
      this.#armed = undefined
      void this.runAlarm()
    }
    const cancel = clock.after(alarm.atMs - this.#ownTime(), () => (faults.alarm ? faults.alarm(this, fire) : fire()))
    this.#armed = { alarm, cancel }
  }

  #ownTime(): number {
    return this.#world.clock.now() + this.clockOffsetMs
  }

  #wake(): Instance {
    if (this.#instance && this.#instance.idleMs >= IDLE_EVICTION_MS) this.#endInstance()
    this.#instance ??= new Instance(this, this.#world, this.#objectClass)
    return this.#instance
  }

  #endInstance(): void {
    this.#instance?.end()
    this.#instance = undefined
  }
}
