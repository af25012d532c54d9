/**
 * A run on disk: one table, one row for each commit.
 *
 * Rows above 0 are commits. The first line of one is its header: the journal entries, the head, and the records that
 * changed (or all of them, which makes it a snapshot). Its further lines are the values put by that transition. Rows
 * below 0 hold whatever is too large for that, in chunks. Row 0 is the tombstone of a run that is gone.
 */
import { LRUCache } from 'lru-cache'
import { expected } from '../../../common/invariant.ts'
import { utf8Bytes } from '../../../common/json.ts'
import { TOMBSTONE_MS } from '../../../common/limits.ts'
import type { DefinitionBody } from '../../../definition/types.ts'
import { Plan } from '../../../engine/plan.ts'
import { type Patch, RunState } from '../../../engine/state/run-state.ts'
import type { Head, Spec } from '../../../engine/state/types.ts'
import type { Location, Ref, Values } from '../../../engine/state/values.ts'
import type { Entry, Transition } from '../../../engine/transition.ts'
import { type Host, type Platform, perIsolate } from '../../platform/ports.ts'
import { decodeRecord, encodeRecord } from '../../platform/record.ts'
import { chunksOf } from '../../platform/rows.ts'

const INLINE_CHARS = 120
const LINE_CHARS = 64_000
const ALL_LINES_CHARS = 350_000
const HEADER_CHARS = 250_000
/** A wake replays at most this much, or as much as the snapshot before it if that is more. */
const REPLAY_CHARS = 32_000
const MIB = 1024 * 1024

export interface Commit {
  at: number
  /** Of its first entry. */
  seq: number
  entries: Entry[]
  spans?: Transition['spans']
  head: Head
  patch: Patch
  /** Only in a snapshot. */
  spec?: Spec
  /** The commit with the latest snapshot. */
  base: number
  overflowRows: number
  storedBytes: number
}

/** All that is left of a run that was erased, or cancelled before its start arrived. */
interface Tombstone {
  until: number
}

// Shared by all the runs of an isolate, because so is its memory.
const parsedValues = perIsolate(() => new LRUCache<string, { value: unknown }>({ maxSize: 13 * MIB }))
const splitRows = perIsolate(() => new LRUCache<string, string[]>({ maxSize: 3 * MIB }))
const plans = perIsolate(() => new LRUCache<string, Plan>({ maxSize: 4 * MIB }))
/** Keeps each instance's cache entries apart: one that was reset may have cached what it never stored. */
let instances = 0

export class RunLog implements Values {
  /** The newest commit's number. */
  last = 0
  nextSeq = 0
  storedBytes = 0
  parsedBytes = 0
  tombstone: Tombstone | undefined
  readonly #host: Host
  readonly #platform: Platform
  readonly #instance = instances++
  #base = 0
  #snapshotChars = 0
  #charsSinceSnapshot = 0
  #overflowRows = 0
  #storedHead = ''
  /** Put, but not yet committed. */
  #lines: string[] = []
  #linesChars = 0
  readonly #overflow = new Map<number, string>()

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
  }

  load(): RunState | undefined {
    const [newest] = this.#host.numbered.scan({ from: 0, reverse: true, limit: 1 })
    if (!newest) return undefined
    if (newest[0] === 0) {
      this.tombstone = decodeRecord(newest[1])
      return undefined
    }
    this.last = newest[0]
    const last = this.#parse(newest[1])
    const { head, base, seq, entries, overflowRows, storedBytes } = last.commit
    this.nextSeq = seq + entries.length
    this.storedBytes = storedBytes
    this.#base = base
    this.#overflowRows = overflowRows
    this.#storedHead = JSON.stringify(head)
    let run: RunState | undefined
    for (let number = base; number <= this.last; number++) {
      const { commit, chars } = number === this.last ? last : this.#parse(this.#row(number))
      if (commit.spec) run = this.#restore(commit.spec, head)
      if (commit.spec) this.#snapshotChars = chars
      else this.#charsSinceSnapshot += chars
      run?.replay(commit.patch)
    }
    return run
  }

  /** One plan serves every run of a version. */
  planOf(
    { project, definitionId, version }: Pick<Spec, 'project' | 'definitionId' | 'version'>,
    body: () => DefinitionBody,
  ): Plan {
    const key = `${project}/${definitionId}/${version}`
    const known = plans(this.#platform).get(key)
    if (known) return known
    const plan = new Plan(body())
    plans(this.#platform).set(key, plan, { size: JSON.stringify(plan.body).length })
    return plan
  }

  put<Value>(value: Value): Ref<Value> {
    const text = JSON.stringify(value)
    if (text.length <= INLINE_CHARS) return { v: value }
    const fits = text.length <= LINE_CHARS && this.#linesChars + text.length <= ALL_LINES_CHARS
    const location = fits
      ? { row: this.last + 1, line: this.#lines.push(text), bytes: utf8Bytes(text) }
      : this.#spill(text)
    if (fits) this.#linesChars += text.length
    this.storedBytes += location.bytes
    return location
  }

  get<Value>(ref: Ref<Value>): Value {
    if ('v' in ref) return ref.v
    const key = `${this.#instance}:${ref.row}:${ref.line}`
    const cached = parsedValues(this.#platform).get(key)
    if (cached) return cached.value as Value
    this.parsedBytes += ref.bytes
    const value: Value = JSON.parse(this.#text(ref))
    parsedValues(this.#platform).set(key, { value }, { size: ref.bytes + 200 })
    return value
  }

  isBehind({ run, entries, spans }: Transition): boolean {
    return entries.length + spans.length > 0 || run.hasChanges || JSON.stringify(run.head) !== this.#storedHead
  }

  append({ run, now, entries, spans }: Transition): void {
    const whole = this.last === 0 || this.#charsSinceSnapshot > Math.max(REPLAY_CHARS, this.#snapshotChars)
    if (whole) this.#base = this.last + 1
    const commit: Commit = {
      at: now,
      seq: this.nextSeq,
      entries,
      spans: spans.length > 0 ? spans : undefined,
      head: run.head,
      patch: run.flush(whole),
      spec: whole ? run.spec : undefined,
      base: this.#base,
      overflowRows: this.#overflowRows,
      storedBytes: this.storedBytes,
    }
    const header = encodeRecord(commit)
    const firstLine = header.length > HEADER_CHARS ? encodeRecord({ spilled: this.#spill(header) }) : header
    for (const [row, chunk] of this.#overflow) this.#host.numbered.put(row, chunk)
    this.#host.numbered.put(++this.last, this.#lines.length > 0 ? `${firstLine}\n${this.#lines.join('\n')}` : firstLine)
    const chars = header.length + this.#linesChars
    if (whole) this.#snapshotChars = chars
    this.#charsSinceSnapshot = whole ? 0 : this.#charsSinceSnapshot + chars
    this.nextSeq += entries.length
    this.storedBytes += header.length
    this.#storedHead = JSON.stringify(run.head)
    this.#lines = []
    this.#linesChars = 0
    this.#overflow.clear()
  }

  read(number: number): Commit {
    return this.#parse(this.#row(number)).commit
  }

  /** The commit that holds the entry `seq`, or the newest. */
  commitOf(seq: number): number {
    let [low, high] = [1, this.last]
    // Followers ask for the tail, so look there first.
    for (let probe = high; low < high; probe = Math.ceil((low + high) / 2)) {
      if (this.read(probe).seq <= seq) low = probe
      else high = probe - 1
    }
    return low
  }

  bury(): void {
    const tombstone = { until: this.#platform.now() + TOMBSTONE_MS }
    this.#host.rewrite(() => {
      this.#host.numbered.put(0, encodeRecord(tombstone))
      this.#host.setAlarm(tombstone.until)
    })
    this.tombstone = tombstone
  }

  #restore(spec: Spec, head: Head): RunState {
    return new RunState(
      spec,
      head,
      this.planOf(spec, () => this.get(spec.body)),
      this,
    )
  }

  #parse(row: string): { commit: Commit; chars: number } {
    const lineEnd = row.indexOf('\n')
    const header = decodeRecord<Commit | { spilled: Location }>(lineEnd < 0 ? row : row.slice(0, lineEnd))
    if (!('spilled' in header)) return { commit: header, chars: row.length }
    const { spilled } = header
    const commit = decodeRecord<Commit>(this.#text(spilled))
    commit.overflowRows += spilled.rows ?? 0
    return { commit, chars: row.length + spilled.bytes }
  }

  #spill(text: string): Location {
    const chunks = chunksOf(text)
    const row = -(this.#overflowRows + 1)
    for (const chunk of chunks) this.#overflow.set(-++this.#overflowRows, chunk)
    return { row, rows: chunks.length, bytes: utf8Bytes(text) }
  }

  #text({ row, line, rows = 0 }: Location): string {
    if (line === undefined) return Array.from({ length: rows }, (_, index) => this.#row(row - index)).join('')
    return expected(row > this.last ? this.#lines[line - 1] : this.#linesOf(row)[line], `line ${line} of row ${row}`)
  }

  #linesOf(row: number): string[] {
    const key = `${this.#instance}:${row}`
    const cached = splitRows(this.#platform).get(key)
    if (cached) return cached
    const text = this.#row(row)
    const lines = text.split('\n')
    splitRows(this.#platform).set(key, lines, { size: text.length })
    return lines
  }

  #row(row: number): string {
    return expected(this.#overflow.get(row) ?? this.#host.numbered.get(row), `row ${row}`)
  }
}
