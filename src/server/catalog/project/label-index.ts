/**
 * Finds runs by any mix of labels, status and definition. Rows are billed and their bytes are not, so one row holds the
 * lines of about 2,000 runs, in order of age. A change is written to a short row of recent changes, and reaches its page
 * with many others. That makes it one row for a run with any number of labels, where SQL indexes would take one for each.
 */
import type { Run } from '../../../wire/runs.ts'
import type { Host } from '../../platform/ports.ts'
import type { Query } from '../calls.ts'
import { isOldestFirst, keyOfRun, orderOf, positionOf, spanOf } from '../queries.ts'
import { type Entry, hashesWanted, lineFilterOf, lineOf, listedPartOf, listOfHashes, positionIn } from './labels.ts'
import { firstPositionAt, LAST_SLOT, lastPositionAt, slotOf } from './slots.ts'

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

const linesIn = (text = ''): string[] => (text === '' ? [] : text.split('\n'))
const changesOf = (lines: string[]): Changes => new Map(lines.map((line) => [positionIn(line), line]))

export class LabelIndex {
  readonly #host: Host
  #loaded: Changes | undefined

  constructor(host: Host) {
    this.#host = host
  }

  /** `before` is the run as it was last put. */
  put(run: Run, before: Run | undefined): void {
    const line = lineOf(run)
    if (line !== (before && lineOf(before))) this.#change(line ?? positionOf(keyOfRun(run)))
  }

  remove(run: Run): void {
    if (lineOf(run) !== undefined) this.#change(positionOf(keyOfRun(run)))
  }

  putAll(runs: Run[]): void {
    this.#apply(runs.flatMap((run) => lineOf(run) ?? []))
  }

  /** Moves the recent changes to their pages. */
  flush(): void {
    if (this.#recent.size === 0) return
    this.#apply([...this.#recent.values()])
    this.#recent.clear()
    this.#write(RECENT_SLOT, [])
  }

  /** The runs that may match, in the query's order. If it stops short, it returns the position that it reached. */
  *search(query: Query): Generator<Entry, string | undefined> {
    const { from, to } = spanOf(query)
    const [isUpward, order] = [isOldestFirst(query), orderOf(query)]
    const hashes = hashesWanted(query)
    const entryOf = lineFilterOf(query)
    const recent = this.#recent
    const changed = [...recent.values()].flatMap((line) => entryOf(line) ?? [])
    for (let at = slotOf(isUpward ? from : to), pages = 1; ; pages++) {
      const { slot, lines } = this.#pageAt(at, hashes)
      const top = isUpward ? this.#lastSlotOf(slot) : at
      const stored = linesWith(lines, hashes[0] ?? '\t').flatMap((line) => entryOf(line) ?? [])
      yield* [
        ...stored.filter(({ position }) => !recent.has(position)),
        ...changed.filter(({ position }) => slotOf(position) >= slot && slotOf(position) <= top),
      ]
        .filter(({ position }) => position >= from && position < to)
        .sort((a, b) => order(a.position, b.position))
      if (isUpward ? top >= slotOf(to) : slot <= slotOf(from)) return undefined
      if (pages >= MAX_PAGES_SEARCHED) return isUpward ? lastPositionAt(top) : firstPositionAt(slot)
      at = isUpward ? top + 1 : slot - 1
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
      this.#write(before.slot, [...linesIn(before.lines), ...lines])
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

  /** Its lines are left out unless it has every one of the hashes. */
  #pageAt(slot: number, hashes: string[] = []): Page {
    const query = `SELECT slot, CASE WHEN 1${' AND instr(hashes, ?)'.repeat(hashes.length)} THEN lines ELSE '' END AS lines
      FROM label_pages WHERE slot BETWEEN 0 AND ? ORDER BY slot DESC LIMIT 1`
    return this.#host.sql<Page>(query, ...hashes.map(listedPartOf), slot)[0] ?? { slot: 0, lines: '' }
  }

  #lastSlotOf(slot: number): number {
    const [next] = this.#host.sql<Page>('SELECT slot FROM label_pages WHERE slot > ? ORDER BY slot LIMIT 1', slot)
    return (next?.slot ?? LAST_SLOT) - 1
  }

  #write(slot: number, lines: string[]): void {
    const hashes = slot === RECENT_SLOT ? '' : listOfHashes(lines)
    if (lines.length === 0) this.#host.sql('DELETE FROM label_pages WHERE slot = ?', slot)
    else this.#host.sql('INSERT OR REPLACE INTO label_pages VALUES (?, ?, ?)', slot, hashes, lines.join('\n'))
  }
}

/** Quicker than splitting a page, when few of its lines are wanted. */
function linesWith(text: string, part: string): string[] {
  const lines: string[] = []
  for (let at = text.indexOf(part); at >= 0; ) {
    const end = text.indexOf('\n', at)
    lines.push(text.slice(text.lastIndexOf('\n', at) + 1, end < 0 ? undefined : end))
    at = end < 0 ? -1 : text.indexOf(part, end)
  }
  return lines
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
