/**
 * Says which pages of the label index have a term. An SQL index would bill a row for each posting, which is a term and a
 * page. So postings gather in the root of a trie, and a node that is full hands them all to its children: a thousand
 * postings cost about eight rows at each level, and a search reads one node of each.
 *
 * A posting is removed by adding it again. The two cancel out when they meet in a node, or in a search.
 */
import type { Host } from '../../platform/ports.ts'
import { linesIn, linesWith } from './lines.ts'

const FULL_NODE_CHARS = 48_000
const ADDED_AT_ONCE = 1_000
const SETTLED_AT_ONCE = 32
const SLOT_DIGITS = 14
const HEX_DIGITS = [...'0123456789abcdef']

interface Node {
  postings: string
  /** When the oldest of its postings was made. `null` in a leaf, where none has anything left to cancel. */
  since: number | null
}

/** The first page with a term from `slot` on. Each call must ask from no earlier in the order than the last. */
export type PageFinder = (slot: number) => number | undefined

export const postingOf = (term: string, slot: number): string =>
  `${term}/${slot.toString(16).padStart(SLOT_DIGITS, '0')}`

const under = (prefix: string, postings: string[]): string[] => postings.filter((posting) => posting.startsWith(prefix))

/** What is in one but not in both. */
export function difference(some: Iterable<string>, others: Iterable<string>): string[] {
  const left = new Set(some)
  for (const item of others) if (!left.delete(item)) left.add(item)
  return [...left]
}

export class LabelDirectory {
  readonly #host: Host

  constructor(host: Host) {
    this.#host = host
  }

  /** Adds those that it lacks and removes those that it has. */
  toggle(postings: string[], since: number): void {
    for (let from = 0; from < postings.length; from += ADDED_AT_ONCE)
      if (this.#add('', postings.slice(from, from + ADDED_AT_ONCE), since) > FULL_NODE_CHARS) this.#handDown('')
  }

  /** Moves what was toggled by then to the leaves, so that nothing stays of removed postings. Returns whether more may be left. */
  settleSome(madeBy: number): boolean {
    const query = 'SELECT prefix FROM label_nodes INDEXED BY unsettled_nodes WHERE since <= ? ORDER BY since LIMIT 1'
    for (let count = 0; count < SETTLED_AT_ONCE; count++) {
      const [node] = this.#host.sql<{ prefix: string }>(query, madeBy)
      if (!node) return false
      this.#handDown(node.prefix)
    }
    return true
  }

  finderOf(term: string, isUpward: boolean): PageFinder {
    let bound = ''
    const isAhead = (prefix: string): boolean =>
      isUpward ? prefix >= bound.slice(0, prefix.length) : prefix <= bound.slice(0, prefix.length)
    const postings = this.#walk({ start: `${term}/`, isUpward, isAhead }, '', [])
    let next: IteratorResult<string> | undefined
    return (slot) => {
      bound = postingOf(term, slot)
      while (!next || !(next.done || isAhead(next.value))) next = postings.next()
      return next.done ? undefined : Number.parseInt(next.value.slice(-SLOT_DIGITS), 16)
    }
  }

  /** The postings under a prefix that begin with `start`, in order. `above` has those of the nodes on the way to it. */
  *#walk(
    search: { start: string; isUpward: boolean; isAhead(prefix: string): boolean },
    prefix: string,
    above: string[],
  ): Generator<string> {
    const { start, isUpward, isAhead } = search
    const inOrder = (items: string[]): string[] => (isUpward ? items.toSorted() : items.toSorted().reverse())
    const postings = difference(under(start, linesWith(this.#read(prefix)?.postings ?? '', start)), above)
    if (this.#isLeaf(prefix)) return yield* inOrder(postings)
    const children = prefix.length < start.length ? [start.charAt(prefix.length)] : inOrder(HEX_DIGITS)
    for (const child of children.map((char) => prefix + char))
      if (isAhead(child)) yield* this.#walk(search, child, under(child, postings))
  }

  /** Siblings fill at the same pace. Only the fullest goes on, so that no call rewrites a whole level. */
  #handDown(prefix: string): void {
    const node = this.#read(prefix)
    const postings = linesIn(node?.postings)
    const children = new Set(postings.map((posting) => posting.slice(0, prefix.length + 1)))
    const [fullest] = [...children]
      .map((child) => ({ child, chars: this.#add(child, under(child, postings), node?.since ?? null) }))
      .sort((a, b) => b.chars - a.chars)
    this.#write(prefix, { postings: '', since: null })
    if (fullest && fullest.chars > FULL_NODE_CHARS) this.#handDown(fullest.child)
  }

  /** Returns the node's new length. */
  #add(prefix: string, added: string[], since: number | null): number {
    const node = this.#read(prefix)
    const postings = difference(linesIn(node?.postings), added).join('\n')
    this.#write(prefix, { postings, since: this.#isLeaf(prefix) ? null : (node?.since ?? since) })
    return postings.length
  }

  #isLeaf(prefix: string): boolean {
    const query = 'SELECT 1 FROM label_nodes WHERE prefix > ? AND prefix < ? LIMIT 1'
    return this.#host.sql(query, prefix, `${prefix}~`).length === 0
  }

  #read(prefix: string): Node | undefined {
    return this.#host.sql<Node>('SELECT since, postings FROM label_nodes WHERE prefix = ?', prefix)[0]
  }

  #write(prefix: string, { since, postings }: Node): void {
    const upsert = `INSERT INTO label_nodes VALUES (?, ?, ?)
      ON CONFLICT DO UPDATE SET since = excluded.since, postings = excluded.postings`
    if (postings === '') this.#host.sql('DELETE FROM label_nodes WHERE prefix = ?', prefix)
    else this.#host.sql(upsert, prefix, since, postings)
  }
}
