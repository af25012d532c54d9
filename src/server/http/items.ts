import { type Flaw, refusalOfFlaw } from '../../common/parse-json.ts'

/** The flaws in each item of the body's `list`, by index. A flaw anywhere else refuses the whole request. */
export function flawsByItem(flaws: Flaw[], list: string): Map<number, Flaw[]> {
  const byItem = new Map<number, Flaw[]>()
  for (const flaw of flaws) {
    const [field, index] = flaw.path
    if (field !== list || typeof index !== 'number') throw refusalOfFlaw(flaw)
    const found = byItem.get(index) ?? []
    found.push(flaw)
    byItem.set(index, found)
  }
  return byItem
}
