import { useState } from 'preact/hooks'
import { clip } from '../../common/json.ts'

const CHARS_SHOWN = 300
const LINES_SHOWN = 3

/** Text of any length, such as an error, which takes a few lines until its reader asks for the rest. */
export function LongText({ text }: { text: string }) {
  const [whole, setWhole] = useState(false)
  const start = clip(text.split('\n', LINES_SHOWN).join('\n'), CHARS_SHOWN)
  if (start.length >= text.trimEnd().length) return <>{text}</>
  return (
    <>
      {whole ? text : start}{' '}
      <button type="button" class="link" aria-expanded={whole} onClick={() => setWhole(!whole)}>
        {whole ? 'Show less' : 'Show all'}
      </button>
    </>
  )
}
