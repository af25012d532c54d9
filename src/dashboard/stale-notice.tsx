import { attended } from './attention.ts'
import { localTime } from './format.ts'
import { Icon } from './parts/icon.tsx'
import { unreachableSince } from './session.ts'
import { staleSince, useStale } from './staleness.ts'
import { useStore } from './store.ts'

export function StaleNotice() {
  const unreachable = useStore(unreachableSince)
  useStale(unreachable)
  const since = useStore(staleSince)
  const isResting = !useStore(attended)
  return (
    <div role="status">
      {since !== undefined && (
        <p class="stale notice tone-waiting">
          <Icon name="paused" />
          <span>
            Out of date: this is the page as of {localTime(since)}.
            {unreachable
              ? ' The engine is not answering.'
              : isResting && ' Move the pointer or press a key to update it.'}
          </span>
        </p>
      )}
    </div>
  )
}
