import type { ComponentChild } from 'preact'
import { useMemo, useState } from 'preact/hooks'
import { clip, jsonBytes } from '../../common/json.ts'
import type { Json } from '../../common/json-types.ts'
import { bytes } from '../format.ts'
import { Icon } from './icon.tsx'
import { CopyButton } from './text.tsx'

/** Laying out megabytes of text would freeze the page, so the rest of a large value is for copying or downloading. */
const FIRST_CHARS = 3_000
const MOST_CHARS = 48_000

type Token = [text: string, style?: 'name' | 'string' | 'literal']

/** Indented JSON, made only as far as it is read. */
function* tokensOf(value: Json, indent: string): Generator<Token> {
  if (typeof value !== 'object' || value === null) {
    yield [JSON.stringify(value), typeof value === 'string' ? 'string' : 'literal']
    return
  }
  const isList = Array.isArray(value)
  let members = 0
  yield [isList ? '[' : '{']
  for (const key of isList ? value.keys() : Object.keys(value)) {
    yield [`${members++ > 0 ? ',' : ''}\n${indent}  `]
    if (!isList) yield [`${JSON.stringify(key)}: `, 'name']
    yield* tokensOf(Reflect.get(value, key), `${indent}  `)
  }
  yield [`${members > 0 ? `\n${indent}` : ''}${isList ? ']' : '}'}`]
}

function print(value: Json, maxChars: number): { pieces: ComponentChild[]; cut: boolean } {
  const pieces: ComponentChild[] = []
  let left = maxChars
  for (const [whole, style] of tokensOf(value, '')) {
    const text = whole.slice(0, left)
    pieces.push(style ? <span class={`json-${style}`}>{text}</span> : text)
    left -= whole.length
    if (left < 0) return { pieces, cut: true }
  }
  return { pieces, cut: false }
}

function download(label: string, value: Json): void {
  const link = document.createElement('a')
  link.href = URL.createObjectURL(new Blob([JSON.stringify(value)], { type: 'application/json' }))
  link.download = `${label.toLowerCase()}.json`
  link.click()
  URL.revokeObjectURL(link.href)
}

interface FigureProps {
  label: string
  shown: ComponentChild
  whole(): string
  children?: ComponentChild
}

function Figure({ label, shown, whole, children }: FigureProps) {
  return (
    <figure class="json" aria-label={label}>
      <figcaption>
        {label}
        <CopyButton label={`Copy ${label.toLowerCase()}`} text={whole} />
      </figcaption>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and the keyboard must be able to scroll it */}
      <pre tabIndex={0}>{shown}</pre>
      {children}
    </figure>
  )
}

export function TextView({ label, text }: { label: string; text: string }) {
  return <Figure label={label} shown={clip(text, MOST_CHARS)} whole={() => text} />
}

function Value({ label, value }: { label: string; value: Json }) {
  const [maxChars, setMaxChars] = useState(FIRST_CHARS)
  const { pieces, cut } = useMemo(() => print(value, maxChars), [value, maxChars])
  const size = useMemo(() => cut && bytes(jsonBytes(value)), [value, cut])
  return (
    <Figure label={label} shown={[pieces, cut && '…']} whole={() => JSON.stringify(value, null, cut ? 0 : 2)}>
      {cut && (
        <p class="json-rest">
          The start of {size}.
          {maxChars < MOST_CHARS && (
            <button type="button" class="button small" onClick={() => setMaxChars(MOST_CHARS)}>
              Show more
            </button>
          )}
          <button type="button" class="button small" onClick={() => download(label, value)}>
            <Icon name="download" /> Download
          </button>
        </p>
      )}
    </Figure>
  )
}

/** `value` is anything that came from the engine as JSON. Nothing is shown for `undefined`. */
export function JsonView({ label, value }: { label: string; value: unknown }) {
  return value === undefined ? null : <Value label={label} value={value as Json} />
}
