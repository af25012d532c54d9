/**
 * Each page of spans that a run hands over is a row until the collector has it. The delivery queue holds one batch at a
 * time, as a list of those rows, so the slower the collector the fuller the batches, and an erasure only deletes rows.
 */
import { toBase64 } from '../../common/base64.ts'
import { Refusal } from '../../common/errors.ts'
import { fingerprint } from '../../common/hash.ts'
import { expected } from '../../common/invariant.ts'
import { DAY_MS } from '../../common/limits.ts'
import { type DeliveryOptions, DeliveryQueue } from '../outbound/delivery-queue.ts'
import type { Progress } from '../outbound/delivery-rows.ts'
import { handleAlarm, OVERDUE_MS, wakeBy } from '../platform/alarms.ts'
import type { Host, Platform, PlatformObject } from '../platform/ports.ts'
import { recordFormat } from '../platform/record.ts'
import { hasRows, sortable, under, walk } from '../platform/rows.ts'
import type { ExportedRun, ExporterCalls, SpanPage } from './client.ts'
import { type Collector, collectorOf } from './collector.ts'
import { exportRequestOf, type OtlpSpan } from './otlp.ts'
import { encodeProtobuf } from './protobuf.ts'

const records = recordFormat(1)

const PAGES = 'spans/'
/** Each holds the time at which it may be forgotten. */
const TOMBSTONES = 'erased/'
const DESTINATION = 'collector'
/** How long spans wait for others to share their batch. */
const GATHER_MS = 1_000
/** A batch ends with the page that takes it past this. */
const BATCH_CHARS = 500_000
/** Past this, new spans are dropped. */
const MAX_STORED_BYTES = 100_000_000
const EXPIRED_AT_ONCE = 1_000
const WARN_EVERY_MS = 60_000
/** OTLP's own list. */
const RETRIED_STATUSES = [429, 502, 503, 504]
/** From here on they are Cloudflare's, for a host that it could not reach. */
const FIRST_UNREACHABLE_STATUS = 520

interface StoredPage {
  at: number
  spans: OtlpSpan[]
}

interface Batch {
  /** Of its pages. */
  keys: string[]
  isFull: boolean
}

/** Older runs sort first. */
const prefixOf = ({ runId, createdAt }: ExportedRun): string => `${PAGES}${sortable(createdAt)}/${runId}/`
const tombstoneOf = (run: ExportedRun): string => TOMBSTONES + fingerprint(prefixOf(run))

export class Exporter implements ExporterCalls, PlatformObject {
  readonly #host: Host
  readonly #platform: Platform
  readonly #queue: DeliveryQueue<Batch>
  #warnedAt = -Infinity
  /** Or a busy Exporter would read its tombstones at every alarm. */
  #forgetAt = 0

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
    this.#queue = new DeliveryQueue(host, platform, {
      owner: 'Exporter',
      request: (_, batch) => this.#request(batch),
      keep: { delivered: 0, given_up: 0 },
      isFinal: (status) => !RETRIED_STATUSES.includes(status) && status < FIRST_UNREACHABLE_STATUS,
      onChange: (message) => this.#afterTry(message),
    })
  }

  add({ name, spans, ...run }: SpanPage): void {
    const now = this.#platform.now()
    if (!this.#collector || this.#host.keyed.get(tombstoneOf(run)) !== undefined) return
    this.#host.transact(() => {
      if (this.#host.sizeBytes() < MAX_STORED_BYTES)
        this.#host.keyed.put(prefixOf(run) + name, records.encode({ at: now, spans } satisfies StoredPage))
      else this.#warn('Spans are being dropped, since too many are waiting for the collector.')
      // During a backoff the alarm is set already, unless it was lost.
      const isSending = this.#queue.count(DESTINATION, 'pending') > 0
      wakeBy(this.#host, Math.max(now + GATHER_MS, (isSending && this.#host.alarm()) || 0), now)
    })
  }

  erase({ mayOvertake, ...run }: Parameters<ExporterCalls['erase']>[0]): void {
    const { keyed } = this.#host
    const now = this.#platform.now()
    this.#host.transact(() => {
      for (const [key] of walk(keyed, under(prefixOf(run)), 10)) keyed.delete(key)
      if (!mayOvertake) return
      keyed.put(tombstoneOf(run), records.encode(now + OVERDUE_MS))
      wakeBy(this.#host, now + OVERDUE_MS, now)
    })
  }

  alarm(): Promise<void> {
    return handleAlarm(this.#host, this.#platform, async () => {
      if (!this.#collector) return this.#host.destroy().then(() => Infinity)
      if (this.#queue.count(DESTINATION, 'pending') === 0) this.#host.transact(() => this.#beginBatch())
      const dueAt = this.#queue.sendDue()
      const sendAt = dueAt === Infinity && hasRows(this.#host.keyed, PAGES) ? this.#platform.now() : dueAt
      return Math.min(sendAt, this.#forgetTombstones())
    })
  }

  /** Returns when to look again. */
  #forgetTombstones(): number {
    const { keyed } = this.#host
    const now = this.#platform.now()
    if (now >= this.#forgetAt) {
      this.#forgetAt = now + OVERDUE_MS
      this.#host.transact(() => {
        for (const [key, text] of walk(keyed, under(TOMBSTONES)))
          if (records.decode<number>(text) <= now) keyed.delete(key)
      })
    }
    return hasRows(keyed, TOMBSTONES) ? this.#forgetAt : Infinity
  }

  /** Nothing if there is none, or if its settings are wrong. */
  get #collector(): Collector | undefined {
    try {
      return collectorOf(this.#platform)
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      this.#warn(`No spans are exported: ${error.message}`)
      return undefined
    }
  }

  #beginBatch(): void {
    const { keyed } = this.#host
    const oldest = this.#platform.now() - DAY_MS
    const keys: string[] = []
    let [chars, expired] = [0, 0]
    for (const [key, text] of walk(keyed, under(PAGES), 20)) {
      if (records.decode<StoredPage>(text).at > oldest) {
        keys.push(key)
        chars += text.length
      } else {
        keyed.delete(key)
        expired++
      }
      if (chars > BATCH_CHARS || expired === EXPIRED_AT_ONCE) break
    }
    if (keys.length > 0) this.#queue.store(DESTINATION, { keys, isFull: chars > BATCH_CHARS })
  }

  #request(batch: Batch): ReturnType<DeliveryOptions<Batch>['request']> {
    const { url, protocol, headers, resource } = expected(this.#collector, 'the collector')
    const spans = batch.keys.flatMap((key) => records.read<StoredPage>(this.#host.keyed.get(key))?.spans ?? [])
    const request = exportRequestOf(resource, spans)
    const isJson = protocol === 'http/json'
    return {
      target: { url },
      headers: { ...headers, 'content-type': isJson ? 'application/json' : 'application/x-protobuf' },
      body: isJson ? JSON.stringify(request) : { base64: toBase64(encodeProtobuf(request)) },
    }
  }

  #afterTry({ status, failure }: Progress): void {
    const outcome = status === 'pending' ? 'will be sent again' : 'are dropped'
    if (failure) this.#warn(`The collector ${failure}. Its spans ${outcome}.`)
    const batch = this.#queue.list(DESTINATION, 'pending', 1)[0]?.payload
    if (status === 'pending' || !batch) return
    for (const key of batch.keys) this.#host.keyed.delete(key)
    const now = this.#platform.now()
    if (hasRows(this.#host.keyed, PAGES)) wakeBy(this.#host, batch.isFull ? now : now + GATHER_MS, now)
  }

  #warn(message: string): void {
    if (this.#platform.now() < this.#warnedAt + WARN_EVERY_MS) return
    this.#warnedAt = this.#platform.now()
    this.#platform.logFault(new Error(message))
  }
}
