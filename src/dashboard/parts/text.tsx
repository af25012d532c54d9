import type { ComponentChildren } from 'preact'
import type { WaitingOn } from '../../wire/runs.ts'
import { useNow } from '../attention.ts'
import { fromNow, localTime, shortId } from '../format.ts'
import { href } from '../navigation.ts'
import { Icon } from './icon.tsx'
import { announceOutcome } from './notices.tsx'

export function Ago({ time }: { time: string }) {
  return (
    <time dateTime={time} title={localTime(time)}>
      {fromNow(time, useNow())}
    </time>
  )
}

/** The engine's sentence, with its instant in the reader's time zone. */
export function sentenceOf({ message, until }: WaitingOn): string {
  return until ? message.replace(until, localTime(until)) : message
}

export function RunLink({ runId }: { runId: string }) {
  return (
    <a class="mono" href={href('runs', runId)} title={runId}>
      {shortId(runId)}
    </a>
  )
}

/** A step's key, which selects that step on its run's page. */
export function StepLink({ stepKey, onShow }: { stepKey: string; onShow(stepKey: string): void }) {
  return (
    <button type="button" class="link" onClick={() => onShow(stepKey)}>
      {stepKey}
    </button>
  )
}

export function CopyButton({ label, text }: { label: string; text(): string }) {
  const copy = async (): Promise<void> => navigator.clipboard.writeText(text())
  return (
    <button type="button" class="button plain small" title={label} onClick={() => announceOutcome(copy(), 'Copied.')}>
      <Icon name="copy" />
    </button>
  )
}

/** Names and values. Those with no value are left out. */
export function Facts({ facts, layout = 'rows' }: { facts: Record<string, ComponentChildren>; layout?: string }) {
  const known = Object.entries(facts).filter(([, value]) => value)
  if (known.length === 0) return null
  return (
    <dl class={`facts ${layout}`}>
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  )
}

export function Table({ columns, children, name }: { name: string; columns: string[]; children: ComponentChildren }) {
  return (
    <div class="card">
      <table class={name}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column} scope="col">
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  )
}
