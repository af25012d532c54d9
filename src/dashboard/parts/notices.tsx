import type { ComponentChildren } from 'preact'
import { useEffect } from 'preact/hooks'
import { messageOf } from '../../sdk/errors.ts'
import type { Loaded } from '../load.ts'
import { href } from '../navigation.ts'
import { useStale } from '../staleness.ts'
import { Store, useStore } from '../store.ts'
import { Icon } from './icon.tsx'

const TOAST_MS = 6_000
const toast = new Store<{ text: string } | undefined>(undefined)

export function announce(text: string): void {
  toast.set({ text })
}

/** Says how an action that has no dialog of its own turned out. */
export function announceOutcome(action: Promise<unknown>, success: string): void {
  action.then(() => success, messageOf).then(announce)
}

export function Toast() {
  const shown = useStore(toast)
  useEffect(() => {
    const timer = setTimeout(() => toast.set(undefined), TOAST_MS)
    return () => clearTimeout(timer)
  }, [shown])
  return <div role="status">{shown && <p class="toast">{shown.text}</p>}</div>
}

interface NoticeProps {
  tone: 'succeeded' | 'waiting' | 'failed'
  role?: 'alert'
  children: ComponentChildren
}

export function Notice({ tone, role, children }: NoticeProps) {
  return (
    <p class={`notice tone-${tone}`} role={role}>
      <Icon name={tone} />
      <span>{children}</span>
    </p>
  )
}

export function Problem({ message }: { message: string | undefined }) {
  if (!message) return null
  return (
    <Notice tone="failed" role="alert">
      {message}
    </Notice>
  )
}

export function Empty({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="card empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  )
}

export function NoRunsYet({ title }: { title: string }) {
  return (
    <Empty title={title}>
      Start one from a <a href={href('definitions')}>definition</a>, or with <code>stepward run</code>.
    </Empty>
  )
}

export function Loading() {
  return <p class="loading">Loading…</p>
}

/** The data once it is there, the error if there is one, and a warning while the data is out of date. */
export function Await<Data>({ loaded, children }: { loaded: Loaded<Data>; children(data: Data): ComponentChildren }) {
  const { data, error, staleSince, reload } = loaded
  useStale(staleSince)
  return (
    <>
      {error && (
        <div class="failure">
          <Problem message={error} />
          <button type="button" class="button" onClick={reload}>
            Try again
          </button>
        </div>
      )}
      {data === undefined ? !error && <Loading /> : children(data)}
    </>
  )
}
