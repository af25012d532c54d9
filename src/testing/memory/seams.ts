import type { Host, Listener, ObjectKind, Platform, PlatformObject } from '../../server/platform/ports.ts'
import type { VirtualClock } from './clock.ts'
import type { Distance } from './distance.ts'
import type { Invocation, Limits } from './limits.ts'

export type ObjectClass = new (host: Host, platform: Platform) => PlatformObject

/** An object, and what a fault can do to it. */
export interface ObjectHandle {
  readonly kind: ObjectKind
  readonly name: string
  /** By its own clock. */
  readonly alarmMs: number | undefined
  /** How far its clock is ahead of the world's. */
  readonly clockOffsetMs: number
  /** Drops the instance if nothing keeps it awake, and says whether it did. */
  evict(): boolean
  /** Drops the instance whatever it is doing. Only what it committed is left, less `lostCommits`. */
  restart(): void
  /** Forgets the alarm, as Cloudflare does when its retries run out. */
  dropAlarm(): void
  /** Runs the alarm handler now, due or not, unless it is running. The stored alarm is spent only if it was due. */
  runAlarm(): Promise<void>
}

/** One instance of an object, as the code that runs in it sees it. Its calls pass the output gate, and end with it. */
export interface Life extends Pick<Platform, 'fetch' | 'setTimer'> {
  readonly object: ObjectHandle
  isAlive(): boolean
}

/** A message, or a listener's connection, on its way to an object. */
export interface Call {
  /** Unset when the router calls. */
  from?: ObjectHandle
  to: ObjectHandle
  /** Unset for a listener. */
  message?: string
  /** Nested invocations. An object's call is charged to its newest request, as Cloudflare does. */
  depth: number
}

/** Where a test makes the platform misbehave. With none of these set, it never fails. */
export interface Faults {
  /** Carries a call. It may use `deliver` late, twice or not at all, and may delay the reply or throw instead. */
  carry?(call: Call, deliver: () => Promise<string>): Promise<string>
  /** Asked before each commit whether to reset the object, and on which side of the commit. */
  commit?(object: ObjectHandle): 'reset_before' | 'reset_after' | undefined
  /** Asked at a reset how many of the commits that are not yet confirmed are lost, from the newest back. */
  lostCommits?(object: ObjectHandle, unconfirmed: number): number
  /** Given an alarm that is due. It may use `fire` late or never; `fire` does nothing once the alarm has moved. */
  alarm?(object: ObjectHandle, fire: () => void): void
  /** How long a document that was just put still reads as missing. */
  documentLagMs?(key: string): number
}

/** What Cloudflare would bill, and how often it would wait for the disk. */
export interface Counts {
  /** Calls, listeners' connections and alarms. */
  requests: number
  /** Deletes and alarms included. */
  rowsWritten: number
  rowsRead: number
  commits: number
}

/** What an object sees of the world that holds it. */
export interface Surroundings {
  readonly clock: VirtualClock
  readonly distance: Distance
  readonly faults: Faults
  readonly counts: Counts
  /** The router's platform on that machine, as deployed now. */
  platformOn(machine: number): Platform
  /** The bindings of the code in one instance. */
  envOf(life: Life): object
  invocation(depth: number, object: ObjectHandle): Invocation
  /** Reports the object unless the function that this returns is called within the limit. */
  timeLimit(limit: keyof Limits & `${string}Ms`, object: ObjectHandle): () => void
  listen(call: Omit<Call, 'to'>, ...listening: Parameters<Platform['listen']>): Promise<boolean>
  call(call: Omit<Call, 'to'>, kind: ObjectKind, name: string, message: string): Promise<string>
}

/** A wait on an object. Only a subscriber's has `send`. */
export interface Socket extends Listener {
  send?: (message: string) => void
}
