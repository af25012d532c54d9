import { RETRY_LISTS, type RetryList, type RetryPreview } from '../../wire/runs.ts'
import { print, styled } from '../terminal.ts'
import { printTable } from './table.ts'

const HEADINGS: Record<RetryList, string> = {
  keeps: 'Keeps',
  repeats: 'Repeats',
  undone: 'Undone',
  in_doubt: 'In doubt',
}
const KEYS_SHOWN = 20

const countOf = (preview: RetryPreview, list: RetryList): number =>
  preview[list].length + (preview.omitted?.[list] ?? 0)

export function printPreview(preview: RetryPreview): void {
  for (const list of RETRY_LISTS) {
    const count = countOf(preview, list)
    print(styled('bold', `${HEADINGS[list]}: ${count}`))
    for (const key of preview[list].slice(0, KEYS_SHOWN)) print(`  ${key}`)
    if (count > KEYS_SHOWN) print(`  and ${count - KEYS_SHOWN} more; see --json`)
  }
}

export function printPreviews(previews: RetryPreview[]): void {
  const counts = RETRY_LISTS.map((list) => [
    HEADINGS[list].toUpperCase(),
    (one: RetryPreview) => `${countOf(one, list)}`,
  ])
  printTable(previews, { RUN: ({ run_id }) => run_id, ...Object.fromEntries(counts) })
}
