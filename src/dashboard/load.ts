import { useEffect, useRef, useState } from 'preact/hooks'
import { messageOf } from '../sdk/errors.ts'
import { attended, pollDelayMs } from './attention.ts'
import { useHasPassed } from './staleness.ts'
import { useStore } from './store.ts'

export interface Loaded<Data> {
  data?: Data
  error?: string
  /** Set if `data` should be kept current, but has not been since then. `Await` tells the reader. */
  staleSince?: number
  reload(): void
}

interface LoadOptions {
  /** Asks again while someone is looking, less and less often as long as the answer stays the same. */
  poll?: boolean
  /** Loads again when this changes, and shows the earlier answer meanwhile. */
  revision?: unknown
}

interface Answer<Data> extends Pick<Loaded<Data>, 'data' | 'error'> {
  subject: string
  loadedAt?: number
  /** When the next poll should have been answered. */
  dueAt?: number
}

const SLOWEST_ANSWER_MS = 10_000

/** Loads what `subject` names. A new subject drops the old one's request and its answer. */
export function useLoad<Data>(
  subject: string,
  load: (signal: AbortSignal) => Promise<Data>,
  { poll = false, revision }: LoadOptions = {},
): Loaded<Data> {
  const [answer, setAnswer] = useState<Answer<Data>>()
  const [reloads, setReloads] = useState(0)
  const latest = useRef(load)
  latest.current = load
  const resting = !useStore(attended) && poll && answer?.subject === subject

  useEffect(() => {
    if (resting) return
    const controller = new AbortController()
    let timer: ReturnType<typeof setTimeout>
    async function ask(quietAnswers: number, before?: string): Promise<void> {
      const outcome = await latest.current(controller.signal).then(
        (data) => ({ data, error: undefined }),
        (error: unknown) => ({ error: messageOf(error) }),
      )
      if (controller.signal.aborted) return
      const text = poll ? JSON.stringify(outcome) : ''
      const quiet = text === before ? quietAnswers + 1 : 0
      const now = Date.now()
      const times = poll && 'data' in outcome && { loadedAt: now, dueAt: now + pollDelayMs(quiet) + SLOWEST_ANSWER_MS }
      setAnswer((earlier) => ({ ...(earlier?.subject === subject && earlier), subject, ...outcome, ...times }))
      if (poll) timer = setTimeout(() => ask(quiet, text), pollDelayMs(quiet))
    }
    void ask(0)
    return () => {
      controller.abort()
      clearTimeout(timer)
    }
  }, [subject, poll, resting, reloads, revision])

  const { data, error, loadedAt, dueAt } = (answer?.subject === subject && answer) || {}
  // Polls that rest, hang or sleep with the computer all show as one that is overdue.
  const isOverdue = useHasPassed(poll ? dueAt : undefined)
  const staleSince = isOverdue || error ? loadedAt : undefined
  return { data, error, staleSince, reload: () => setReloads((count) => count + 1) }
}
