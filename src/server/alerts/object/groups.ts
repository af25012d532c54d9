/**
 * Gathers incidents into messages, by alert and type. The first after a quiet minute goes out at once. While more keep
 * coming, the time between messages grows, so a flood makes few. Another definition's trouble does not wait for it.
 */
import type { AlertType, Incident } from '../../../wire/alerts.ts'
import type { Table } from '../../platform/ports.ts'
import { under, walk } from '../../platform/rows.ts'
import { afterErasure } from '../incidents.ts'
import { records } from './records.ts'

const GROUPS = 'group/'
const QUIET_MS = 60_000
/** A series of up to this many is no flood, and its messages are `SHORTEST_GAP_MS` apart. */
const FEW = 10
const SHORTEST_GAP_MS = 1_000
const FLOOD_GAPS_MS = { least: 10_000, most: 300_000 }
/** How many incidents a message names. The last places are for definitions that it does not name yet. */
const NAMED = { any: 40, most: 50 }
/** A flood of this many definitions is no news about one more. */
const WIDE_FLOOD = 20
/** In the time of a flood's longest gap. */
const MAX_EARLY_MESSAGES = 5

export interface Group {
  alert: string
  type: AlertType
  /** Since the last message. */
  count: number
  incidents: Incident[]
  /** The incidents since the last quiet minute. */
  series: Series
  notBefore: number
}

interface Series {
  count: number
  firstAt: number
  lastAt: number
  /** Those with an incident in the last minute, and when. */
  definitions?: [id: string, lastAt: number][]
  /** When a definition that was not among them has lately brought a message forward. */
  earlyAt?: number[]
}

const keyOf = ({ alert, type }: Pick<Group, 'alert' | 'type'>): string => `${GROUPS}${alert}/${type}`

const dueAtOf = ({ count, notBefore, series }: Group): number =>
  count === 0 ? Infinity : Math.min(notBefore, series.lastAt + QUIET_MS)

function gapAfter({ count, firstAt }: Series, now: number): number {
  if (count <= FEW) return SHORTEST_GAP_MS
  return Math.min(Math.max(3 * (now - firstAt), FLOOD_GAPS_MS.least), FLOOD_GAPS_MS.most)
}

/** Also returns the first incident of each definition that has had a quiet minute, unless the flood is wide. */
function continueSeries(
  before: Series | undefined,
  count: number,
  added: Incident[],
  now: number,
): [Series, Incident[]] {
  const definitions = new Map(before?.definitions?.filter(([, lastAt]) => now < lastAt + QUIET_MS))
  const newcomers: Incident[] = []
  for (const incident of added) {
    const { definition_id: id } = incident
    if (id === undefined || (!definitions.has(id) && definitions.size === WIDE_FLOOD)) continue
    if (!definitions.has(id)) newcomers.push(incident)
    definitions.set(id, now)
  }
  const series = {
    count: (before?.count ?? 0) + count,
    firstAt: before?.firstAt ?? now,
    lastAt: now,
    definitions: [...definitions],
    earlyAt: before?.earlyAt?.filter((at) => now < at + FLOOD_GAPS_MS.most),
  }
  return [series, definitions.size < WIDE_FLOOD ? newcomers : []]
}

export class Groups {
  readonly #table: Table<string>

  constructor(table: Table<string>) {
    this.#table = table
  }

  /** `count` is higher than the number of incidents if some have only been counted. Returns when a message is due. */
  add({ alert, type, count, incidents: added }: Omit<Group, 'series' | 'notBefore'>, now: number): number {
    const before = records.read<Group>(this.#table.get(keyOf({ alert, type })))
    const goesOn = before && now < before.series.lastAt + QUIET_MS ? before : undefined
    const [series, newcomers] = continueSeries(goesOn?.series, count, added, now)
    const { earlyAt = [] } = series
    let notBefore = goesOn?.notBefore ?? now
    if (newcomers.length > 0 && notBefore > now + SHORTEST_GAP_MS && earlyAt.length < MAX_EARLY_MESSAGES) {
      notBefore = now + SHORTEST_GAP_MS
      series.earlyAt = [...earlyAt, now]
    }
    // They lead the message, or a flood would hide them from a reader who is shown only the first few.
    const leading = goesOn && goesOn.series.count > FEW ? newcomers : []
    const incidents = [...leading, ...(before?.incidents ?? [])].slice(0, NAMED.most)
    for (const incident of added.filter((incident) => !leading.includes(incident))) {
      const isNew = (): boolean => !incidents.some(({ definition_id }) => definition_id === incident.definition_id)
      if (incidents.length < NAMED.any || (incidents.length < NAMED.most && isNew())) incidents.push(incident)
    }
    return dueAtOf(this.#save({ alert, type, count: (before?.count ?? 0) + count, incidents, series, notBefore }))
  }

  /** Empties the groups whose message is due, and returns them as they were. */
  takeDue(now: number): Group[] {
    const due = this.#all().filter((group) => dueAtOf(group) <= now)
    for (const group of due)
      this.#save({ ...group, count: 0, incidents: [], notBefore: now + gapAfter(group.series, now) })
    return due
  }

  get dueAt(): number {
    return Math.min(...this.#all().map(dueAtOf))
  }

  eraseRun(runId: string): void {
    for (const group of this.#all([runId]))
      this.#save({ ...group, incidents: group.incidents.map((incident) => afterErasure(runId, incident)) })
  }

  remove(alert: string): void {
    for (const [key] of walk(this.#table, under(`${GROUPS}${alert}/`))) this.#table.delete(key)
  }

  #all(containing?: string[]): Group[] {
    return [...walk(this.#table, { ...under(GROUPS), containing })].map(([, text]) => records.decode(text))
  }

  #save(group: Group): Group {
    this.#table.put(keyOf(group), records.encode(group))
    return group
  }
}
