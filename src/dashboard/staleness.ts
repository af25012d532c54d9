/** Whether the page is out of date. If so the shell says it, and the page's timers stand still. */
import { useEffect, useLayoutEffect, useState } from 'preact/hooks'
import { Store } from './store.ts'

/** The last time at which all that the page shows was known to be true. Nothing while it is current. */
export const staleSince = new Store<number | undefined>(undefined)

const parts = new Set<{ since: number }>()

function publish(): void {
  staleSince.set(parts.size > 0 ? Math.min(...[...parts].map(({ since }) => since)) : undefined)
}

/** Marks the page as out of date for as long as the component is shown with a `since`. */
export function useStale(since: number | undefined): void {
  useLayoutEffect(() => {
    if (since === undefined) return
    const part = { since }
    parts.add(part)
    publish()
    return () => {
      parts.delete(part)
      publish()
    }
  }, [since])
}

/** It watches the clock, since one long timer would not count the time for which the computer sleeps. */
export function useHasPassed(time: number | undefined): boolean {
  const [passed, setPassed] = useState<number>()
  useEffect(() => {
    if (time === undefined || time === passed) return
    const timer = setInterval(() => Date.now() > time && setPassed(time), 1_000)
    return () => clearInterval(timer)
  }, [time, passed])
  return time !== undefined && time === passed
}
