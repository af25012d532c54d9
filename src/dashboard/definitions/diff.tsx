import { structuredPatch } from 'diff'
import { useMemo, useState } from 'preact/hooks'
import { clip, isObject } from '../../common/json.ts'
import type { DefinitionBody } from '../../definition/types.ts'
import { count } from '../format.ts'

const LINES_AT_ONCE = 500
const LINE_CHARS = 2_000
const PATIENCE_MS = 1_000
const STYLES: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'gap' }

/** The order of keys is no part of a version, so both sides get the same one. */
function textOf(body: DefinitionBody): string {
  const rank = (key: string): string => (key === 'id' || key === 'kind' ? ` ${key}` : key)
  const ordered = (_: string, value: unknown): unknown =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (rank(a) < rank(b) ? -1 : 1))) : value
  return `${JSON.stringify(body, ordered, 2)}\n`
}

function changedLines(before: DefinitionBody, after: DefinitionBody): string[] | undefined {
  const patch = structuredPatch('', '', textOf(before), textOf(after), '', '', { context: 4, timeout: PATIENCE_MS })
  return patch?.hunks.flatMap(({ newStart, lines }) => [`@ line ${newStart}`, ...lines])
}

export function Diff({ before, after }: { before: DefinitionBody; after: DefinitionBody }) {
  const lines = useMemo(() => changedLines(before, after), [before, after])
  const [shown, setShown] = useState(LINES_AT_ONCE)
  if (!lines) return <p class="inset soft">These versions differ too much to compare line by line.</p>
  if (lines.length === 0) return <p class="inset soft">These versions have the same body.</p>
  return (
    <>
      <pre class="diff">
        {lines.slice(0, shown).map((line, index) => (
          <span key={index} class={STYLES[line.charAt(0)]}>
            {`${clip(line, LINE_CHARS)}\n`}
          </span>
        ))}
      </pre>
      {lines.length > shown && (
        <p class="inset">
          <button type="button" class="button" onClick={() => setShown(shown * 4)}>
            Show more ({count(lines.length - shown)} lines left)
          </button>
        </p>
      )}
    </>
  )
}
