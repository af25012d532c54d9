/**
 * What the server needs from the place it runs in. Cloudflare is one implementation; the in-memory one serves the
 * test kit and the simulator. Nothing under `src/server` reads a clock, a random source or a timer any other way.
 */

export type ObjectKind = 'Run' | 'Queue' | 'Mailbox' | 'Catalog' | 'Registry' | 'Gate' | 'Project' | 'Schedule'

export interface Range<Key> {
  /** Inclusive. */
  from?: Key
  /** Exclusive. */
  to?: Key
  limit: number
  reverse?: boolean
  /** Rows to pass over first, without reading their values. */
  skip?: number
  /** Only rows whose value holds every one of these strings. */
  containing?: string[]
}

/** An ordered table, created by its first write. A row holds under 2 MB; text keys are ASCII. */
export interface Table<Key extends string | number> {
  get(key: Key): string | undefined
  put(key: Key, value: string): void
  delete(key: Key): void
  scan(range: Range<Key>): [Key, string][]
}

export type SqlValue = string | number | null

/** A router that waits on an object without keeping it awake. */
export interface Listener {
  readonly topic: string
  /** Ends that router's `listen` with `true`, once the object's writes are on disk. */
  wake(): void
}

/** One object's storage. Replies and outgoing calls leave only after earlier writes are on disk. */
export interface Host {
  readonly name: string
  /** For large rows. */
  readonly numbered: Table<number>
  /** For small rows: a lookup reads the neighbouring rows whole. */
  readonly keyed: Table<string>
  /**
   * Runs one SQLite statement on tables of the object's own, with at most 100 values. Each index entry that it adds is
   * billed as a row. A statement that only reads must begin with `SELECT`.
   */
  sql<Row = never>(query: string, ...values: SqlValue[]): Row[]
  /** All of the writes, the alarm's too, or none. */
  transact<Result>(work: () => Result): Result
  /** `null` when none is set, and inside the alarm handler until it is set again. */
  alarm(): number | null
  setAlarm(atMs: number | null): void
  /** Gives up the object's storage and alarm. Not inside a transaction. */
  destroy(): Promise<void>
  /** Replaces the storage and the alarm with what `write` puts. Deleted rows would stay in the file. Not inside a transaction. */
  rewrite(write: () => void): void
  sizeBytes(): number
  /** Newest first. */
  listeners(): Listener[]
}

export interface Platform {
  /** Names the engine's code: it changes with every deploy of other code, and with nothing else. */
  readonly build: string
  now(): number
  /** Unguessable, two characters for each byte. */
  randomHex(bytes: number): string
  /** Returns the function that cancels it. */
  setTimer(delayMs: number, fire: () => void): () => void
  /** Calls an object. A throw may still mean that it ran. */
  send(kind: ObjectKind, name: string, message: string): Promise<string>
  /** Resolves `true` when the object has news or the connection is lost, and `false` after `timeoutMs` or on abort. `topic` is under 8 KiB. */
  listen(kind: ObjectKind, name: string, topic: string, timeoutMs: number, signal?: AbortSignal): Promise<boolean>
  /** Lets `work` go on after the reply. It may be cut short, so something stored must stand behind it. */
  background(work: Promise<unknown>): void
  /** Records a fault that no caller will see. */
  logFault(error: unknown): void
  /** Eventually consistent, misses included. */
  readonly documents: {
    get(key: string): Promise<string | null>
    put(key: string, value: string): Promise<void>
  }
  /** The deployment's variables and secrets. */
  readonly variables: Readonly<Record<string, string | undefined>>
  /** Memory shared by the requests and objects of one isolate; see `perIsolate`. */
  readonly isolate: Map<unknown, unknown>
}

/** The methods that the platform itself calls. Every other public method takes one JSON value and answers one. */
export interface PlatformObject {
  /** Must not throw: after six throws Cloudflare drops the alarm. */
  alarm?(): Promise<void>
  /** Asked as a listener arrives; `true` ends its wait at once. */
  hasNews?(topic: string): boolean
}

/** A cache that lives as long as the isolate. It must hold settled values: a promise belongs to one request. */
export function perIsolate<Value>(create: () => Value): (platform: Platform) => Value {
  return ({ isolate }) => {
    if (!isolate.has(create)) isolate.set(create, create())
    return isolate.get(create) as Value
  }
}

export function sleep(platform: Platform, delayMs: number): Promise<void> {
  return new Promise((resolve) => platform.setTimer(delayMs, resolve))
}
