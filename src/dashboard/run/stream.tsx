/** What the run's bodies have written with `ctx.stream`, as it comes. */
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks'
import { clip, isObject } from '../../common/json.ts'
import type { Json } from '../../common/json-types.ts'
import { validChunks } from '../../sdk/client/stream.ts'
import { messageOf } from '../../sdk/errors.ts'
import type { StreamEvent } from '../../wire/runs.ts'
import { visible } from '../attention.ts'
import { useClient } from '../session.ts'
import { useStore } from '../store.ts'

/** A stream may hold millions of events, and laying out megabytes of text would freeze the page. */
const EVENTS_KEPT = 2_000
const CHUNK_CHARS = 2_000
const SHOWN_CHARS = 100_000
const REDRAW_MS = 50

/** Text, and the AI SDK's deltas, run together. Any other chunk is a line of JSON. */
function pieceOf(chunk: Json | undefined): { text: string; isProse: boolean } {
  const prose = isObject(chunk) && String(chunk.type).endsWith('-delta') ? (chunk.delta ?? chunk.text) : chunk
  return typeof prose === 'string' ? { text: prose, isProse: true } : { text: JSON.stringify(chunk), isProse: false }
}

/** The event with its chunk as the text to show. */
function shortened(event: StreamEvent): StreamEvent {
  if (event.type === 'reset') return event
  const { text, isProse } = pieceOf(event.chunk)
  return { ...event, chunk: { text: text.length > CHUNK_CHARS ? clip(text, CHUNK_CHARS) : text, isProse } }
}

interface Block {
  step: string
  attempt: number
  text: string
}

/** One block for each step, in the order in which they began to write. */
function blocksOf(events: StreamEvent[]): { blocks: Block[]; isCut: boolean } {
  const chunks = validChunks(events).map((event) => ({ ...event, ...(event.chunk as ReturnType<typeof pieceOf>) }))
  let chars = 0
  const lastCut = chunks.findLastIndex(({ text }) => {
    chars += text.length
    return chars > SHOWN_CHARS
  })
  const blocks = new Map<string, Block>()
  for (const { step_key, path: step = step_key, attempt, text, isProse } of chunks.slice(lastCut + 1)) {
    const block = blocks.get(step) ?? { step, attempt, text: '' }
    block.text += isProse ? text : `${/(?:^|\n)$/.test(block.text.slice(-1)) ? '' : '\n'}${text}\n`
    blocks.set(step, block)
  }
  return { blocks: [...blocks.values()], isCut: lastCut >= 0 || events[0]?.id !== 1 }
}

function useStream(runId: string, lastId: number): { events: StreamEvent[]; error?: string } {
  const client = useClient()
  const active = useStore(visible)
  const kept = useRef<StreamEvent[]>([])
  const [state, setState] = useState<{ events: StreamEvent[]; error?: string }>({ events: [] })

  useEffect(() => {
    if (!active) return
    const controller = new AbortController()
    let isDue = false
    function redraw(): void {
      isDue = false
      kept.current = kept.current.slice(-EVENTS_KEPT)
      setState({ events: [...kept.current] })
    }
    async function read(): Promise<void> {
      const newest = kept.current.at(-1)?.id ?? 0
      if (newest < lastId - EVENTS_KEPT) kept.current = []
      const after = Math.max(newest, lastId - EVENTS_KEPT)
      for await (const event of client.runs.stream(runId, { after, signal: controller.signal })) {
        kept.current.push(shortened(event))
        if (!isDue) setTimeout(redraw, REDRAW_MS)
        isDue = true
      }
    }
    read().catch((error: unknown) => {
      if (!controller.signal.aborted) setState(({ events }) => ({ events, error: messageOf(error) }))
    })
    return () => controller.abort()
  }, [client, runId, active])

  return state
}

export function StreamCard({ runId, lastId }: { runId: string; lastId: number }) {
  const { events, error } = useStream(runId, lastId)
  const { blocks, isCut } = useMemo(() => blocksOf(events), [events])
  const box = useRef<HTMLElement>(null)
  const atEnd = useRef(true)
  useLayoutEffect(() => {
    if (atEnd.current) box.current?.scrollTo(0, box.current.scrollHeight)
  }, [blocks])
  const noteScroll = ({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: { currentTarget: HTMLElement }) => {
    atEnd.current = scrollHeight - scrollTop - clientHeight < 8
  }

  return (
    <div class="card">
      <header class="card-heading">
        <h2>Stream</h2>
        {events.length > 0 && isCut && (
          <span class="soft">
            Only the end is shown. <code>stepward stream</code> prints all of it.
          </span>
        )}
        {error && <span role="alert">{error}</span>}
      </header>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and the keyboard must be able to scroll it */}
      <section class="stream inset stack" aria-label="Stream" tabIndex={0} ref={box} onScroll={noteScroll}>
        {blocks.map(({ step, attempt, text }) => (
          <figure key={step} aria-label={step}>
            <figcaption class="mono soft">
              {step}
              {attempt > 0 && `, try ${attempt + 1}`}
            </figcaption>
            <pre>{text}</pre>
          </figure>
        ))}
      </section>
    </div>
  )
}
