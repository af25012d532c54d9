import type { ComponentChildren } from 'preact'
import { Dialog, Opener } from './dialog.tsx'

interface RemoveButtonProps {
  verb?: string
  /** The kind of thing, such as "schedule". */
  noun: string
  name?: string
  onRemove(): Promise<unknown>
  /** What removing it leads to. */
  children: ComponentChildren
}

/** A button that removes something for good, after asking. */
export function RemoveButton({ verb = 'Delete', noun, name = `this ${noun}`, onRemove, children }: RemoveButtonProps) {
  return (
    <Opener label={verb}>
      {(close) => (
        <Dialog title={`${verb} ${name}?`} confirm={`${verb} ${noun}`} danger onSubmit={onRemove} onClose={close}>
          <p>{children}</p>
        </Dialog>
      )}
    </Opener>
  )
}
