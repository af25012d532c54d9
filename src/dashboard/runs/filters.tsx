import { RUN_STATUSES, type WaitReason } from '../../wire/runs.ts'
import { localTime, words } from '../format.ts'
import { go, href, type Query } from '../navigation.ts'
import { Icon } from '../parts/icon.tsx'
import { PERIOD_FILTERS, PERIODS, TIME_FILTERS, valuesOf } from './filter.ts'
import { FilterForm, labelOf, WAITS } from './filter-form.tsx'

/** These have a control of their own, which shows them. */
const WITHOUT_CHIP = ['status', 'root_only', 'order']

const addressWith = (filter: Query, changes: Query): string => href('runs', undefined, { ...filter, ...changes })

function shownValue(name: string, value: string): string {
  if (TIME_FILTERS.includes(name) && Date.parse(value)) return localTime(value)
  if (name in PERIOD_FILTERS) return words(value)
  if (name !== 'waiting_on') return value
  return valuesOf(value)
    .map((reason) => WAITS[reason as WaitReason] ?? reason)
    .join(' or ')
}

function Chip({ filter, name }: { filter: Query; name: string }) {
  const [label, shown] = [labelOf(name), shownValue(name, filter[name] ?? '')]
  return (
    <a
      class="chip"
      href={addressWith(filter, { [name]: undefined })}
      aria-label={`Remove the filter ${label} ${shown}`}
    >
      {label} <b>{shown}</b> <Icon name="close" />
    </a>
  )
}

/** A period takes the place of any exact times of its kind. */
function PeriodChoice({ filter, name }: { filter: Query; name: keyof typeof PERIOD_FILTERS }) {
  const [after, before] = PERIOD_FILTERS[name]
  const isCustom = !filter[name] && (filter[after] || filter[before])
  const choose = (period: string): void =>
    go(addressWith(filter, { [name]: period, [after]: undefined, [before]: undefined }))
  return (
    <label class="check">
      {name === 'started' ? 'Started' : 'Ended'}
      <select
        value={isCustom ? 'custom' : (filter[name] ?? '')}
        onChange={(event) => choose(event.currentTarget.value)}
      >
        <option value="">any time</option>
        {Object.keys(PERIODS).map((period) => (
          <option key={period} value={period}>
            {words(period)}
          </option>
        ))}
        {isCustom && <option value="custom">as below</option>}
      </select>
    </label>
  )
}

function Toggle({ filter, name, on, label }: { filter: Query; name: string; on: string; label: string }) {
  const isOn = filter[name] === on
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={isOn}
        onChange={() => go(addressWith(filter, { [name]: isOn ? undefined : on }))}
      />
      {label}
    </label>
  )
}

export function Filters({ filter }: { filter: Query }) {
  const statuses = valuesOf(filter.status)
  return (
    <div class="filters">
      <nav class="segments" aria-label="Status">
        {[undefined, ...RUN_STATUSES].map((status) => (
          <a
            key={status}
            href={addressWith(filter, { status })}
            aria-current={status ? statuses.includes(status) : statuses.length === 0}
          >
            {words(status ?? 'all')}
          </a>
        ))}
      </nav>
      <FilterForm filter={filter} />
      <div class="list-options">
        <PeriodChoice filter={filter} name="started" />
        <PeriodChoice filter={filter} name="ended" />
        <Toggle filter={filter} name="root_only" on="true" label="Hide child runs" />
        <Toggle filter={filter} name="order" on="oldest" label="Oldest first" />
      </div>
      <div class="chips">
        {Object.keys(filter).map(
          (name) => !WITHOUT_CHIP.includes(name) && <Chip key={name} filter={filter} name={name} />,
        )}
      </div>
    </div>
  )
}
