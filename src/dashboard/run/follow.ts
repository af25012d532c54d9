/** Keeps a run up to date. The journal's stream says when to read again; a hidden page holds no stream. */
import { useEffect, useMemo, useState } from 'preact/hooks'
import type { Client } from '../../sdk/client/client.ts'
import { isTransient, messageOf } from '../../sdk/errors.ts'
import { sleep, systemRuntime } from '../../sdk/runtime.ts'
import { attended, pollDelayMs, visible } from '../attention.ts'
import type { Loaded } from '../load.ts'
import { useClient } from '../session.ts'
import { Store, useStore } from '../store.ts'
import { History, type Snapshot } from './history.ts'

const LEAST_REST_MS = 300
/** A busy run spends at most about a fifth of its time on answering one page. */
const REST_PER_READ = 4

/** Heartbeats bring cost and spans, children move and gates open, all without a journal entry. */
function changesSilently({ run: { waiting_on, paused, parent_run_id }, children }: Snapshot): boolean {
  return (
    !waiting_on ||
    children !== undefined ||
    // Who has paused a child can change while it stays paused.
    Boolean(paused && parent_run_id) ||
    ['child', 'concurrency', 'debounce', 'rate', 'copy', 'retry', 'set_aside'].includes(waiting_on.reason)
  )
}

function hasMoved(before: Snapshot, after: Snapshot): boolean {
  const childMoved = JSON.stringify(after.children) !== JSON.stringify(before.children)
  return after.seq > before.seq || after.run.cost_usd > before.run.cost_usd || childMoved
}

/** Ends when the journal is past `seq`, or after `pollMs` once someone is looking. */
function news(tail: Store<number>, seq: number, pollMs: number | undefined, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    let due = false
    function check(): void {
      if (tail.value <= seq && !(due && attended.value) && !signal.aborted) return
      for (const stop of stops) stop()
      resolve()
    }
    function fallDue(): void {
      due = true
      check()
    }
    const stops = [tail.subscribe(check), attended.subscribe(check), () => signal.removeEventListener('abort', check)]
    if (pollMs) stops.push(systemRuntime.setTimer(fallDue, pollMs))
    signal.addEventListener('abort', check)
    check()
  })
}

async function follow(client: Client, history: History, signal: AbortSignal, show: (snapshot: Snapshot) => void) {
  let snapshot = await history.catchUp(signal, show)
  if (snapshot.run.status !== 'running') return
  const tail = new Store(snapshot.seq)

  async function listen(): Promise<void> {
    const entries = client.runs.watch(snapshot.run.run_id, { after: snapshot.seq, values: false, signal })
    for await (const { seq } of entries) tail.set(seq)
  }

  async function read(): Promise<void> {
    for (let quietAnswers = 0; snapshot.run.status === 'running'; ) {
      const before = snapshot
      await news(tail, before.seq, changesSilently(before) ? pollDelayMs(quietAnswers) : undefined, signal)
      const began = performance.now()
      snapshot = await history.catchUp(signal, show)
      quietAnswers = hasMoved(before, snapshot) ? 0 : quietAnswers + 1
      await sleep(systemRuntime, Math.max(LEAST_REST_MS, REST_PER_READ * (performance.now() - began)), signal)
    }
  }

  await Promise.all([listen(), read()])
}

export function useRun(runId: string): Loaded<Snapshot> {
  const client = useClient()
  const history = useMemo(() => new History(client, runId), [client, runId])
  const [state, setState] = useState<Omit<Loaded<Snapshot>, 'reload'>>({})
  const [tries, setTries] = useState(0)
  const isFinal = state.data?.run.ended_at !== undefined && state.data.extent !== 'loading'
  const active = useStore(visible) && !isFinal
  const reload = (): void => setTries((count) => count + 1)

  useEffect(() => {
    if (!active) return
    const controller = new AbortController()
    let timer: ReturnType<typeof setTimeout> | undefined
    follow(client, history, controller.signal, (data) => setState({ data })).catch((error: unknown) => {
      if (controller.signal.aborted) return
      controller.abort()
      setState(({ data, staleSince = data && Date.now() }) => ({ data, staleSince, error: messageOf(error) }))
      if (isTransient(error)) timer = setTimeout(reload, pollDelayMs(tries))
    })
    return () => {
      controller.abort()
      clearTimeout(timer)
    }
  }, [client, history, active, tries])

  // Only polls tell of the children, and those rest while nobody is there.
  const readAt = useMemo(() => Date.now(), [state.data])
  const isResting = !useStore(attended) && state.data?.children !== undefined
  return { ...state, staleSince: state.staleSince ?? (isResting ? readAt : undefined), reload }
}
