import type { ComponentChildren } from 'preact'
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { Json } from '../../common/json-types.ts'
import { parseJson, refusalOfFlaw } from '../../common/parse-json.ts'
import { messageOf } from '../../sdk/errors.ts'
import { isRepeatClick } from './action-button.tsx'
import { Icon, type IconName } from './icon.tsx'
import { Problem } from './notices.tsx'

interface DialogProps {
  title: string
  confirm: string
  danger?: boolean
  /** The dialog closes when this resolves, unless with `'stay'`. What it throws is shown in the dialog. */
  onSubmit(form: FormData): Promise<unknown>
  onClose(): void
  children: ComponentChildren
}

export function Dialog({ title, confirm, danger, onSubmit, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null)
  const titleId = useId()
  const [busy, setBusy] = useState(false)
  const [error, setError] = useState<string>()
  useLayoutEffect(() => dialog.current?.showModal(), [])

  async function submit(event: SubmitEvent & { currentTarget: HTMLFormElement }): Promise<void> {
    event.preventDefault()
    if (busy) return
    setBusy(true)
    setError(undefined)
    try {
      if ((await onSubmit(new FormData(event.currentTarget))) !== 'stay') dialog.current?.close()
    } catch (thrown) {
      setError(messageOf(thrown))
    }
    setBusy(false)
  }

  return (
    <dialog ref={dialog} class="card" aria-labelledby={titleId} onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        <h2 id={titleId}>{title}</h2>
        {children}
        <Problem message={error} />
        <footer>
          <button type="button" class="button" onClick={(event) => isRepeatClick(event) || dialog.current?.close()}>
            Close
          </button>
          <button
            type="submit"
            class={`button ${danger ? 'danger' : 'primary'}`}
            aria-disabled={busy}
            onClick={(event) => isRepeatClick(event) && event.preventDefault()}
          >
            {confirm}
          </button>
        </footer>
      </form>
    </dialog>
  )
}

interface ButtonLook {
  label: string
  icon?: IconName
  primary?: boolean
}

export function OpenButton({ label, icon, primary, onOpen }: ButtonLook & { onOpen(): void }) {
  return (
    <button
      type="button"
      class={primary ? 'button primary' : 'button'}
      onClick={(event) => isRepeatClick(event) || onOpen()}
    >
      {icon && <Icon name={icon} />}
      {label}
    </button>
  )
}

interface OpenerProps extends ButtonLook {
  beginsOpen?: boolean
  children(close: () => void): ComponentChildren
}

/** A button, and the dialog that it opens. */
export function Opener({ beginsOpen = false, children, ...look }: OpenerProps) {
  const [open, setOpen] = useState(beginsOpen)
  return (
    <>
      <OpenButton {...look} onOpen={() => setOpen(true)} />
      {open && children(() => setOpen(false))}
    </>
  )
}

/** The names that were typed with commas between them. */
export function readNames(form: FormData, field: string): string[] | undefined {
  const names = String(form.get(field))
    .split(',')
    .map((name) => name.trim())
    .filter(Boolean)
  return names.length > 0 ? names : undefined
}

interface JsonFieldProps {
  name: string
  label: string
  /** What leaving it empty means. */
  empty?: string
  initial?: string
}

export function JsonField({ name, label, empty = 'null', initial }: JsonFieldProps) {
  return (
    <label class="field">
      {label}
      <textarea
        name={name}
        rows={4}
        defaultValue={initial}
        spellcheck={false}
        placeholder={`JSON, or leave it empty for ${empty}`}
      />
    </label>
  )
}

export function readJsonField(form: FormData, name: string): Json | undefined {
  const text = String(form.get(name)).trim()
  return text ? readJson(text) : undefined
}

/** As strict as the engine: a number that parsing would round is refused before it can be sent changed. */
export function readJson(text: string): Json {
  const { value, flaws } = parseJson(text)
  if (flaws[0]) throw refusalOfFlaw(flaws[0])
  return value
}
