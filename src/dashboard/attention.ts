/** Whether anyone is looking. Every request costs the engine's owner, so a page that nobody reads makes none. */
import { useEffect, useState } from 'preact/hooks'
import { staleSince } from './staleness.ts'
import { Store, useStore } from './store.ts'

const IDLE_AFTER_MS = 5 * 60_000

export const visible = new Store(!document.hidden)
/** Visible, and touched within the last few minutes. */
export const attended = new Store(!document.hidden)

let idleTimer: ReturnType<typeof setTimeout> | undefined

function touch(): void {
  visible.set(!document.hidden)
  attended.set(!document.hidden)
  clearTimeout(idleTimer)
  idleTimer = setTimeout(() => attended.set(false), IDLE_AFTER_MS)
}

for (const type of ['visibilitychange', 'pointermove', 'pointerdown', 'keydown', 'wheel']) {
  document.addEventListener(type, touch, { passive: true })
}
touch()

const FIRST_POLL_MS = 2_000
const SLOWEST_POLL_MS = 60_000

/** The pause before asking again, after that many answers in a row with nothing new. */
export function pollDelayMs(quietAnswers: number): number {
  return Math.min(FIRST_POLL_MS * 2 ** quietAnswers, SLOWEST_POLL_MS)
}

/** The time, renewed every second while `ticking` and visible. It stands still on a page that is out of date. */
export function useNow(ticking = true): number {
  const [, tick] = useState(0)
  const stoppedAt = useStore(staleSince)
  const live = useStore(visible) && ticking && stoppedAt === undefined
  useEffect(() => {
    const timer = live ? setInterval(() => tick(Date.now()), 1_000) : undefined
    return () => clearInterval(timer)
  }, [live])
  return stoppedAt ?? Date.now()
}
