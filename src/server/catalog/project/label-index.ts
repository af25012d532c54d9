/**
 * Finds runs by any mix of labels, status and definition. Rows are billed and their bytes are not, so one row holds the
 * lines of about 200 runs, in order of age. A change is written to a short row of recent changes, and reaches its page
 * with many others. That makes it one row for a run with any number of labels, where SQL indexes would take one for each.
 * A directory leads a search to the pages that have its labels.
 */
import { TOMBSTONE_MS } from '../../../common/limits.ts'
import type { Run } from '../../../wire/runs.ts'
import { wakeBy } from '../../platform/alarms.ts'
import type { Host } from '../../platform/ports.ts'
import type { Query } from '../calls.ts'
import { isOldestFirst, keyOfRun, orderOf, positionOf, spanOf } from '../queries.ts'
import { difference, LabelDirectory, type PageFinder, postingOf } from './label-directory.ts'
import { type Entry, hashesWanted, lineFilterOf, lineOf, positionIn, termsOf, termsWanted } from './labels.ts'
import { linesIn, linesWith } from './lines.ts'
import { firstPositionAt, lastPositionAt, slotOf } from './slots.ts'

const RECENT_SLOT = -1
const MAX_RECENT = 64
const MAX_PAGE_CHARS = 25_000
/** A page is cut at this length, so that it has room for runs that are heard of late. */
const FULL_PAGE_CHARS = 23_000
/** A page this short joins the one before it. */
const SHORT_PAGE_CHARS = 5_000
const MAX_PAGES_SEARCHED = 2_500

/** It has the lines from `slot` up to the next page's. */
interface Page {
  slot: number
  lines: string
}

/** By position. A line that is only a position removes its run. */
type Changes = Map<string, string>

interface Recent {
  changes: Changes
  /** When the first of them was made. */
  since?: number
}

const changesOf = (lines: string[]): Changes => new Map(lines.map((line) => [positionIn(line), line]))

export class LabelIndex {
  readonly #host: Host
  readonly #directory: LabelDirectory
  #loaded: Recent | undefined

  constructor(host: Host) {
    this.#host = host
    this.#directory = new LabelDirectory(host)
  }

  /** `before` is the run as it was last put. */
  put(run: Run, before: Run | undefined, now: number): void {
    const line = lineOf(run)
    if (line !== (before && lineOf(before))) this.#change(line ?? positionOf(keyOfRun(run)), now)
  }

  remove(run: Run, now: number): void {
    if (lineOf(run) !== undefined) this.#change(positionOf(keyOfRun(run)), now)
  }

  putAll(runs: Run[], now: number): void {
    this.#apply(
      runs.flatMap((run) => lineOf(run) ?? []),
      now,
    )
  }

  /** Leaves nothing of the runs whose tombstones are due to be forgotten. */
  dropOldTraces(now: number): void {
    this.#flush()
    this.settleSome(now)
  }

  /** If more may be left, it sets the alarm, which is to call it again. */
  settleSome(now: number): void {
    if (this.#directory.settleSome(now - TOMBSTONE_MS)) wakeBy(this.#host, now, now)
  }

  /** The runs that may match, in the query's order. If it stops short, it returns the position that it reached. */
  *search(query: Query): Generator<Entry, string | undefined> {
    const { from, to } = spanOf(query)
    const [isUpward, order] = [isOldestFirst(query), orderOf(query)]
    const [rarest = '\t'] = hashesWanted(query)
    const entryOf = lineFilterOf(query)
    const entriesOf = (lines: string[]): Entry[] =>
      lines
        .flatMap((line) => entryOf(line) ?? [])
        .filter(({ position }) => position >= from && position < to)
        .sort((a, b) => order(a.position, b.position))
    const { changes } = this.#recent
    const changed = entriesOf([...changes.values()])
    const changedUpTo = (position: string): Entry[] =>
      changed.splice(
        0,
        changed.findLastIndex((entry) => entry.position === position || order(entry.position, position) < 0) + 1,
      )

    const findPage = this.#finderOf(query)
    let slot = findPage(isUpward ? this.#pageAt(slotOf(from)).slot : slotOf(to))
    for (let pages = 1; slot !== undefined && slot <= slotOf(to); pages++) {
      for (const entry of entriesOf(linesWith(this.#pageAt(slot).lines, rarest)))
        if (!changes.has(entry.position)) yield* [...changedUpTo(entry.position), entry]
      const next = isUpward || slot > slotOf(from) ? findPage(isUpward ? slot + 1 : slot - 1) : undefined
      if (next !== undefined && next <= slotOf(to) && pages >= MAX_PAGES_SEARCHED) {
        const reached = isUpward ? lastPositionAt(next - 1) : firstPositionAt(slot)
        yield* changedUpTo(reached)
        return reached
      }
      slot = next
    }
    yield* changed
    return undefined
  }

  /** Of the pages that have all the terms. Each term in turn moves the search on, until none does. */
  #finderOf(query: Query): PageFinder {
    const isUpward = isOldestFirst(query)
    const wanted = termsWanted(query).map((terms) => terms.map((term) => this.#directory.finderOf(term, isUpward)))
    return (from) => {
      for (let slot = from, before: number | undefined; ; before = slot) {
        for (const finders of wanted) {
          const slots = finders.flatMap((find) => find(slot) ?? [])
          if (slots.length === 0) return undefined
          slot = isUpward ? Math.min(...slots) : Math.max(...slots)
        }
        if (slot === before) return slot
      }
    }
  }

  get #recent(): Recent {
    if (this.#loaded) return this.#loaded
    const query = 'SELECT since, lines FROM label_pages WHERE slot = ?'
    const [row] = this.#host.sql<{ since: number; lines: string }>(query, RECENT_SLOT)
    this.#loaded = { changes: changesOf(linesIn(row?.lines)), since: row?.since }
    return this.#loaded
  }

  #change(line: string, now: number): void {
    const { changes, since = now } = this.#recent
    this.#loaded = { changes: changes.set(positionIn(line), line), since }
    if (changes.size >= MAX_RECENT) this.#flush()
    else this.#write(RECENT_SLOT, [...changes.values()], since)
  }

  /** Moves the recent changes to their pages. */
  #flush(): void {
    const { changes, since } = this.#recent
    if (since === undefined) return
    this.#apply([...changes.values()], since)
    this.#loaded = { changes: new Map() }
    this.#write(RECENT_SLOT, [])
  }

  #apply(changed: string[], since: number): void {
    let toggled: string[] = []
    for (let left = changed.toSorted(), newest = left.at(-1); newest !== undefined; newest = left.at(-1)) {
      const page = this.#pageAt(slotOf(newest))
      const own = left.splice(left.findLastIndex((line) => slotOf(line) < page.slot) + 1)
      const changes = changesOf(own)
      const kept = linesIn(page.lines).filter((line) => !changes.has(positionIn(line)))
      const lines = [...kept, ...own.filter((line) => !changes.has(line))].sort()
      toggled = difference(toggled, this.#replace(page, lines, newest < (kept[0] ?? '')))
    }
    this.#directory.toggle(toggled, since)
  }

  /** Returns the postings that have come or gone. */
  #replace(page: Page, lines: string[], growsDownward: boolean): string[] {
    const { slot } = page
    const chars = lines.reduce((sum, line) => sum + line.length + 1, 0)
    const before = chars < SHORT_PAGE_CHARS && slot > 0 ? this.#pageAt(slot - 1) : undefined
    if (before && before.lines !== '' && before.lines.length + chars <= FULL_PAGE_CHARS)
      return [...this.#rewrite(before, [...linesIn(before.lines), ...lines]), ...this.#rewrite(page, [])]
    // The part that is not full goes at the end where more lines will come.
    const parts =
      chars <= MAX_PAGE_CHARS
        ? [lines]
        : growsDownward
          ? cut(lines.toReversed())
              .map((part) => part.reverse())
              .reverse()
          : cut(lines)
    return parts.flatMap((part, index) =>
      this.#rewrite(index === 0 ? page : { slot: slotOf(part[0] ?? ''), lines: '' }, part),
    )
  }

  #rewrite({ slot, lines: old }: Page, lines: string[]): string[] {
    this.#write(slot, lines)
    return difference(termsOf(linesIn(old)), termsOf(lines)).map((term) => postingOf(term, slot))
  }

  #pageAt(slot: number): Page {
    const query = 'SELECT slot, lines FROM label_pages WHERE slot BETWEEN 0 AND ? ORDER BY slot DESC LIMIT 1'
    return this.#host.sql<Page>(query, slot)[0] ?? { slot: 0, lines: '' }
  }

  #write(slot: number, lines: string[], since: number | null = null): void {
    if (lines.length === 0) this.#host.sql('DELETE FROM label_pages WHERE slot = ?', slot)
    else this.#host.sql('INSERT OR REPLACE INTO label_pages VALUES (?, ?, ?)', slot, since, lines.join('\n'))
  }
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
