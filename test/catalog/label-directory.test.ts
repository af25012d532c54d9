/** The directory of label pages, grown to several levels, against a plain set. */
import { beforeAll, expect, test } from 'vitest'
import { fingerprint } from '../../src/common/hash.ts'
import { LabelDirectory, postingOf } from '../../src/server/catalog/project/label-directory.ts'
import { upgradeTables } from '../../src/server/catalog/project/schema.ts'
import { loadSqlite, SqlDatabase } from '../../src/testing/memory/sqlite.ts'
import { range } from '../engine/nodes.ts'

const PAGES = 5_000
const slotOfPage = (page) => 460_000_000_000_000 + page * 7_919
const ownTerm = (page, n) => fingerprint(page, n).slice(0, 8)
const termsOf = (page) => ['common', ...(page % 100 === 0 ? ['spread'] : []), ...range(7).map((n) => ownTerm(page, n))]
const postingsOf = (pages) => pages.flatMap((page) => termsOf(page).map((term) => postingOf(term, slotOfPage(page))))

beforeAll(loadSqlite)

test('it finds the pages of rare and common terms in few reads, and keeps nothing of those that are removed', () => {
  const database = new SqlDatabase()
  let queries = 0
  const host = {
    sql(query, ...values) {
      queries++
      return database.query(query, values)
    },
  }
  upgradeTables(host, 0)
  const directory = new LabelDirectory(host)
  const pagesWith = (term, isUpward, stride = 1) => {
    const find = directory.finderOf(term, isUpward)
    const slots = []
    for (let slot = find(isUpward ? 0 : slotOfPage(PAGES)); slot; slot = find(slot + (isUpward ? stride : -stride)))
      slots.push(slot)
    return isUpward ? slots : slots.reverse()
  }
  const expectPages = (pages) => {
    for (const isUpward of [true, false]) {
      expect(pagesWith('common', isUpward)).toEqual(pages.map(slotOfPage))
      expect(pagesWith('spread', isUpward)).toEqual(pages.filter((page) => page % 100 === 0).map(slotOfPage))
      for (const page of [0, 1, 2_500, 4_999])
        expect(pagesWith(ownTerm(page, 3), isUpward)).toEqual(pages.includes(page) ? [slotOfPage(page)] : [])
    }
  }

  const before = database.changes
  directory.toggle(postingsOf(range(PAGES)), 1)
  expect(database.changes - before).toBeLessThan((8 * PAGES) / 40)
  expectPages(range(PAGES))
  queries = 0
  expect(pagesWith('spread', false)).toHaveLength(50)
  expect(queries).toBeLessThanOrEqual(6)
  expect(pagesWith('common', true, 7_919 * 1_000)).toEqual([0, 1_000, 2_000, 3_000, 4_000].map(slotOfPage))

  const kept = range(PAGES).filter((page) => page % 5 !== 0 || page === 2_500)
  directory.toggle(postingsOf(range(PAGES).filter((page) => page % 5 === 0)), 2)
  directory.toggle(postingsOf([2_500]), 2)
  expectPages(kept)
  while (directory.settleSome(2));
  expectPages(kept)
  const stored = database.query('SELECT postings FROM label_nodes').flatMap(({ postings }) => postings.split('\n'))
  expect(stored.sort().join()).toBe(postingsOf(kept).sort().join())
})
