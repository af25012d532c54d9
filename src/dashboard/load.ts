import { useEffect, useRef, useState } from 'preact/hooks'
import { messageOf } from '../sdk/errors.ts'
import { attended, pollDelayMs } from './attention.ts'
import { useStore } from './store.ts'

export interface Loaded<Data> {
  data?: Data
  error?: string
  reload(): void
}

interface LoadOptions {
  /** Asks again while someone is looking, less and less often as long as the answer stays the same. */
  poll?: boolean
  /** Loads again when this changes, and shows the earlier answer meanwhile. */
  revision?: unknown
}

/** Loads what `subject` names. A new subject drops the old one's request and its answer. */
export function useLoad<Data>(
  subject: string,
  load: (signal: AbortSignal) => Promise<Data>,
  { poll = false, revision }: LoadOptions = {},
): Loaded<Data> {
  const [answer, setAnswer] = useState<{ subject: string; data?: Data; error?: string }>()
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
      setAnswer((earlier) => ({ ...(earlier?.subject === subject && earlier), subject, ...outcome }))
      if (!poll) return
      const text = JSON.stringify(outcome)
      const quiet = text === before ? quietAnswers + 1 : 0
      timer = setTimeout(() => ask(quiet, text), pollDelayMs(quiet))
    }
    void ask(0)
    return () => {
      controller.abort()
      clearTimeout(timer)
    }
  }, [subject, poll, resting, reloads, revision])

  return { ...(answer?.subject === subject && answer), reload: () => setReloads((count) => count + 1) }
}
