import { useState } from 'preact/hooks'
import { Icon, type IconName } from './icon.tsx'
import { announceOutcome } from './notices.tsx'

/** About as long as the two clicks of a double click may be apart. */
const REST_MS = 500

/** The second click of a double click was aimed at whatever the first one met, which may have changed since. */
export const isRepeatClick = ({ detail }: MouseEvent): boolean => detail > 1

interface ActionButtonProps {
  label: string
  icon?: IconName
  /** What to say once it has worked. */
  done: string
  onAct(): Promise<unknown>
}

/**
 * A button that changes something with no dialog. It rests after each press, since by the second press of a pair it
 * may have become its own opposite.
 */
export function ActionButton({ label, icon, done, onAct }: ActionButtonProps) {
  const [busy, setBusy] = useState(false)
  async function press(event: MouseEvent): Promise<void> {
    if (busy || isRepeatClick(event)) return
    setBusy(true)
    const action = onAct()
    announceOutcome(action, done)
    await Promise.allSettled([action, new Promise((resolve) => setTimeout(resolve, REST_MS))])
    setBusy(false)
  }
  return (
    <button
      type="button"
      class="button"
      aria-disabled={busy}
      onClick={press}
      onKeyDown={(event) => event.repeat && event.key === 'Enter' && event.preventDefault()}
    >
      {icon && <Icon name={icon} />}
      {label}
    </button>
  )
}
