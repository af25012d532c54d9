/** The dialog belongs to the page and not to its button, which goes when a wait or the run ends. What was typed stays. */
import { type ComponentChildren, createContext } from 'preact'
import { useContext, useState } from 'preact/hooks'
import { messageOf } from '../../sdk/errors.ts'
import { waitsInTree } from '../../wire/children.ts'
import { Allowed } from '../parts/allowed.tsx'
import { OpenButton } from '../parts/dialog.tsx'
import { announce } from '../parts/notices.tsx'
import { useClient } from '../session.ts'
import { readFamily } from './history.ts'
import { type Addressees, SignalDialog } from './signal-dialog.tsx'

const OpenDialog = createContext<(addressees: Addressees) => void>(() => {})

export function EventSender({ runId, children }: { runId: string; children: ComponentChildren }) {
  const client = useClient()
  const [addressees, show] = useState<Addressees>()
  async function open(given: Addressees): Promise<void> {
    // A child's wait may have opened since the page last asked, and an event that named none could go to any.
    const waits = given.waits.length > 0 ? given.waits : waitsInTree(await readFamily(client, runId))
    show((shown) => shown ?? { ...given, waits })
  }
  return (
    <OpenDialog.Provider value={(given) => open(given).catch((error: unknown) => announce(messageOf(error)))}>
      {children}
      {addressees && <SignalDialog runId={runId} {...addressees} onClose={() => show(undefined)} />}
    </OpenDialog.Provider>
  )
}

export function SendButton({ label, primary, ...addressees }: Addressees & { label: string; primary?: boolean }) {
  const open = useContext(OpenDialog)
  return (
    <Allowed to="signalRun">
      <OpenButton label={label} icon="wait_event" primary={primary} onOpen={() => open(addressees)} />
    </Allowed>
  )
}
