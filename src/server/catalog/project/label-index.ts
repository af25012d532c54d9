/**
 * Finds runs by any mix of labels, status and definition. Rows are billed and their bytes are not, so one row holds the
 * lines of about 2,000 runs, in order of age. A change is written to a short row of recent changes, and reaches its page
 * with many others. That makes it one row for a run with any number of labels, where SQL indexes would take one for each.
 */
import type { Run } from '../../../wire/runs.ts'
import type { Host } from '../../platform/ports.ts'
import type { Query } from '../calls.ts'
import { keyOfRun, positionOf, rangeOf } from '../queries.ts'
import { type Entry, hashesOf, hasLabels, lineFilterOf, lineOf, positionIn } from './labels.ts'

const RECENT_SLOT = -1
const MAX_RECENT = 64
const MAX_PAGE_CHARS = 250_000
/** A page is cut at this length, so that it has room for runs that are heard of late. */
const FULL_PAGE_CHARS = 230_000
/** A page this short joins the one before it. */
const SHORT_PAGE_CHARS = 50_000
const MAX_PAGES_SEARCHED = 250

/** It has the lines from `slot` up to the next page's. */
interface Page {
  slot: number
  lines: string
}

/** By position. A line that is only a position removes its run. */
type Changes = Map<string, string>

/** Keeps the order of positions. The key is a number because SQLite reads large rows whole to compare a text key. */
function slotOf(position: string): number {
  const [createdAt, runId = ''] = position.split('/')
  return Number(createdAt) * 256 + (Number.parseInt(runId.slice('run_'.length, 'run_00'.length), 16) || 0)
}

const linesIn = (text = ''): string[] => (text === '' ? [] : text.split('\n'))
const changesOf = (lines: string[]): Changes => new Map(lines.map((line) => [positionIn(line), line]))

export class LabelIndex {
  readonly #host: Host
  #loaded: Changes | undefined

  constructor(host: Host) {
    this.#host = host
  }

  put(run: Run): void {
    if (hasLabels(run.correlation)) this.#change(lineOf(run))
  }

  remove(run: Run): void {
    if (hasLabels(run.correlation)) this.#change(positionOf(keyOfRun(run)))
  }

  putAll(runs: Run[]): void {
    this.#apply(runs.filter(({ correlation }) => hasLabels(correlation)).map(lineOf))
  }

  /** Moves the recent changes to their pages. */
  flush(): void {
    if (this.#recent.size === 0) return
    this.#apply([...this.#recent.values()])
    this.#recent.clear()
    this.#write(RECENT_SLOT, [])
  }

  /** The runs that may match, newest first. If it stops short, it returns the position that it reached. */
  *search(query: Query): Generator<Entry, string | undefined> {
    const { from, to } = rangeOf(query)
    const hashes = hashesOf(query)
    const entryOf = lineFilterOf(query)
    const recent = this.#recent
    for (let top = slotOf(to), pages = 1; ; pages++) {
      const { slot, lines } = this.#pageAt(top)
      const stored = hashes.every((hash) => lines.includes(hash)) ? linesIn(lines) : []
      const changed = [...recent].filter(([position]) => slotOf(position) >= slot && slotOf(position) <= top)
      const entries = [
        ...stored.flatMap((line) => entryOf(line) ?? []).filter(({ position }) => !recent.has(position)),
        ...changed.flatMap(([, line]) => entryOf(line) ?? []),
      ]
      yield* entries
        .filter(({ position }) => position >= from && position < to)
        .sort((a, b) => (a.position < b.position ? 1 : -1))
      if (slot <= slotOf(from)) return undefined
      if (pages >= MAX_PAGES_SEARCHED) return firstPositionAt(slot)
      top = slot - 1
    }
  }

  get #recent(): Changes {
    const query = 'SELECT lines FROM label_pages WHERE slot = ?'
    this.#loaded ??= changesOf(linesIn(this.#host.sql<Page>(query, RECENT_SLOT)[0]?.lines))
    return this.#loaded
  }

  #change(line: string): void {
    this.#recent.set(positionIn(line), line)
    if (this.#recent.size >= MAX_RECENT) this.flush()
    else this.#write(RECENT_SLOT, [...this.#recent.values()])
  }

  #apply(changed: string[]): void {
    for (let left = changed.toSorted(), newest = left.at(-1); newest !== undefined; newest = left.at(-1)) {
      const page = this.#pageAt(slotOf(newest))
      const own = left.splice(left.findLastIndex((line) => slotOf(line) < page.slot) + 1)
      const changes = changesOf(own)
      const kept = linesIn(page.lines).filter((line) => !changes.has(positionIn(line)))
      const lines = [...kept, ...own.filter((line) => !changes.has(line))].sort()
      this.#replace(page.slot, lines, newest < (kept[0] ?? ''))
    }
  }

  #replace(slot: number, lines: string[], growsDownward: boolean): void {
    const chars = lines.reduce((sum, line) => sum + line.length + 1, 0)
    const before = chars < SHORT_PAGE_CHARS && slot > 0 ? this.#pageAt(slot - 1) : undefined
    if (before && before.lines !== '' && before.lines.length + chars <= FULL_PAGE_CHARS) {
      this.#write(before.slot, [before.lines, ...lines])
      this.#write(slot, [])
      return
    }
    // The part that is not full goes at the end where more lines will come.
    const parts =
      chars <= MAX_PAGE_CHARS
        ? [lines]
        : growsDownward
          ? cut(lines.toReversed())
              .map((part) => part.reverse())
              .reverse()
          : cut(lines)
    for (const [index, part] of parts.entries()) this.#write(index === 0 ? slot : slotOf(part[0] ?? ''), part)
  }

  #pageAt(slot: number): Page {
    const query = 'SELECT slot, lines FROM label_pages WHERE slot BETWEEN 0 AND ? ORDER BY slot DESC LIMIT 1'
    return this.#host.sql<Page>(query, slot)[0] ?? { slot: 0, lines: '' }
  }

  #write(slot: number, lines: string[]): void {
    if (lines.length === 0) this.#host.sql('DELETE FROM label_pages WHERE slot = ?', slot)
    else this.#host.sql('INSERT OR REPLACE INTO label_pages VALUES (?, ?)', slot, lines.join('\n'))
  }
}

function firstPositionAt(slot: number): string {
  const runId = `run_${(slot % 256).toString(16).padStart(2, '0').padEnd(32, '0')}`
  return positionOf({ createdAt: Math.floor(slot / 256), runId })
}

/** Into full pages and a rest. Lines of one slot stay together. */
function cut(lines: string[]): string[][] {
  const parts: string[][] = []
  let [start, chars] = [0, 0]
  for (const [index, line] of lines.entries()) {
    if (chars >= FULL_PAGE_CHARS && slotOf(line) !== slotOf(lines[index - 1] ?? '')) {
      parts.push(lines.slice(start, index))
      start = index
      chars = 0
    }
    chars += line.length + 1
  }
  return [...parts, lines.slice(start)]
}
