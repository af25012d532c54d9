import { useState } from 'preact/hooks'
import { CORRELATION_FIELDS } from '../../wire/runs.ts'
import { localTime, words } from '../format.ts'
import { go, href, type Query } from '../navigation.ts'
import { Icon } from '../parts/icon.tsx'

const STATUSES = [undefined, 'running', 'succeeded', 'failed', 'timed_out', 'cancelled']
const TEXT_FILTERS = ['definition_id', ...CORRELATION_FIELDS, 'root_run_id']
const TIME_FILTERS = ['created_after', 'created_before']
const RUN_ID = /^run_[0-9a-f]{32}$/

/** The part of an address that the list route understands. */
export function filterOf(query: Query): Query {
  const names = ['status', ...TEXT_FILTERS, ...TIME_FILTERS].filter((name) => query[name])
  return Object.fromEntries(names.map((name) => [name, query[name]]))
}

function Chip({ name, value, without }: { name: string; value: string; without: string }) {
  const shown = TIME_FILTERS.includes(name) && Date.parse(value) ? localTime(value) : value
  return (
    <a class="chip" href={without} aria-label={`Remove the filter ${words(name)} ${shown}`}>
      {words(name)} <b>{shown}</b> <Icon name="close" />
    </a>
  )
}

export function Filters({ filter }: { filter: Query }) {
  const [field, setField] = useState('definition_id')
  const isTime = TIME_FILTERS.includes(field)
  const changed = (changes: Query): string => href('runs', undefined, { ...filter, ...changes })

  function submit(event: SubmitEvent & { currentTarget: HTMLFormElement }): void {
    event.preventDefault()
    const input = event.currentTarget.elements.namedItem('value') as HTMLInputElement
    const value = input.value.trim()
    input.value = ''
    if (field === 'definition_id' && RUN_ID.test(value)) go(href('runs', value))
    else go(changed({ [field]: isTime && value ? new Date(value).toISOString() : value }))
  }

  return (
    <div class="filters">
      <nav class="segments" aria-label="Status">
        {STATUSES.map((status) => (
          <a key={status} href={changed({ status })} aria-current={status === filter.status}>
            {words(status ?? 'all')}
          </a>
        ))}
      </nav>
      <form onSubmit={submit}>
        <select aria-label="Filter by" value={field} onChange={(event) => setField(event.currentTarget.value)}>
          {[...TEXT_FILTERS, ...TIME_FILTERS].map((name) => (
            <option key={name} value={name}>
              {words(name)}
            </option>
          ))}
        </select>
        {isTime ? (
          <input name="value" aria-label="Filter value" type="datetime-local" max="9999-12-31T23:59" />
        ) : (
          <input
            name="value"
            aria-label="Filter value"
            placeholder={field === 'definition_id' ? 'Id, or a run id' : 'Exact value'}
            spellcheck={false}
            autocapitalize="off"
          />
        )}
        <button type="submit" class="button">
          Filter
        </button>
      </form>
      <div class="chips">
        {Object.entries(filter).map(
          ([name, value = '']) =>
            name !== 'status' && <Chip key={name} name={name} value={value} without={changed({ [name]: undefined })} />,
        )}
      </div>
    </div>
  )
}
