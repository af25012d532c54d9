import { RETRY_LISTS, type RetryList, type RetryPreview } from '../../wire/runs.ts'
import { counted } from '../format.ts'

const LABELS: Record<RetryList, string> = {
  keeps: 'Kept, and not paid for again',
  repeats: 'Run again',
  undone: 'Undone by a compensation',
  in_doubt: 'In doubt',
}
const KEYS_SHOWN = 50

export function RetryLists({ preview }: { preview: RetryPreview }) {
  return (
    <section aria-label="What the retry would do">
      {RETRY_LISTS.map((list) => {
        const keys = preview[list]
        const count = keys.length + (preview.omitted?.[list] ?? 0)
        if (count === 0 && list !== 'keeps' && list !== 'repeats') return null
        return (
          <details key={list} open={list !== 'keeps' && count > 0}>
            <summary>
              {LABELS[list]}: {counted(count, 'step')}
            </summary>
            <p style={{ overflowWrap: 'anywhere', maxHeight: '8em', overflowY: 'auto' }}>
              {keys.slice(0, KEYS_SHOWN).join(', ')}
              {count > KEYS_SHOWN && `, and ${count - KEYS_SHOWN} more`}
            </p>
          </details>
        )
      })}
    </section>
  )
}
