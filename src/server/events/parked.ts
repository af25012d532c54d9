/** Parked events as the API shows them. A mailbox's name and an event's uid make its id. */
import { Refusal } from '../../common/errors.ts'
import { refusalAt } from '../../common/field-path.ts'
import { fingerprint } from '../../common/hash.ts'
import type { ParkedEvent, ParkedEventList, ParkedEventsQuery } from '../../wire/runs.ts'
import { logUnlessRefusal } from '../platform/alarms.ts'
import { mapInParallel } from '../platform/parallel.ts'
import type { Platform } from '../platform/ports.ts'
import { sortable } from '../platform/rows.ts'
import { eventIndexOf, mailboxName, mailboxNamed, type ParkedAddress } from './client.ts'
import { MOVED_AFTER_MS, mailboxOfEntry } from './listing.ts'

const DEFAULT_LIMIT = 50
const MAILBOXES_AT_ONCE = 10
/** A page ends early rather than ask more, which happens only if many of the index's entries are out of date. */
const MAX_MAILBOXES = 300

const ID = /^([0-9a-f]+)\.([\w-]+)$/
/** An entry of the index, and the uid of the last event shown from its mailbox unless that has no more. */
const CURSOR = /^([\w-]*\/[0-9a-f]+)(?:\.([\w-]+))?$/

const uidOf = ({ id }: ParkedEvent): string => id.slice(id.indexOf('.') + 1)

/** By key, beginning with the one that last got an event, and within a key newest first. */
export async function listParkedEvents(
  platform: Platform,
  project: string,
  { event, key, limit = DEFAULT_LIMIT, cursor }: Omit<ParkedEventsQuery, 'project'>,
): Promise<ParkedEventList> {
  if (key !== undefined && event === undefined) throw refusalAt(['event'], 'is required when there is a key')
  const [, from, below] = CURSOR.exec(cursor ?? '') ?? []
  if (cursor !== undefined && from === undefined) throw refusalAt(['cursor'], 'is not one that this list gave out')
  const isDirect = event !== undefined && key !== undefined
  const index = eventIndexOf(platform, project)
  const eventHash = event === undefined ? undefined : fingerprint(event)
  const listed = isDirect ? [] : await index.entries({ below: from, eventHash, limit: MAX_MAILBOXES })
  const first = isDirect ? `/${mailboxName(project, event, key)}` : below && from
  const entries = first ? [first, ...listed] : listed

  const found: { entry: string; event: ParkedEvent }[] = []
  const stale: string[] = []
  // One event more tells a last page from a full one.
  for (let asked = 0; asked < entries.length && found.length <= limit; asked += MAILBOXES_AT_ONCE) {
    const read = async (entry: string): Promise<typeof found> => {
      const place = entry === first ? { below } : { entry }
      const query = { project, limit: limit + 1 - found.length, ...place }
      const events = await mailboxNamed(platform, mailboxOfEntry(entry)).listParked(query)
      if (!events) stale.push(entry)
      return (events ?? []).map((parked) => ({ entry, event: isDirect ? { event, key, ...parked } : parked }))
    }
    found.push(...(await Promise.all(entries.slice(asked, asked + MAILBOXES_AT_ONCE).map(read))).flat())
  }
  if (stale.length > 0)
    platform.background(index.change({ remove: stale }).catch((error: unknown) => logUnlessRefusal(platform, error)))

  const last = found.length > limit ? found[limit - 1] : undefined
  const next_cursor = last ? `${last.entry}.${uidOf(last.event)}` : listed[MAX_MAILBOXES - 1]
  return {
    events: found.slice(0, limit).map(({ event }) => event),
    page: { has_more: next_cursor !== undefined, next_cursor },
  }
}

/** Events that arrived after `from` and by `to`, and are still parked. Of a flood it gives only some, from each key the latest. */
export async function parkedBetween(
  platform: Platform,
  project: string,
  from: number,
  to: number,
): Promise<ParkedEvent[]> {
  const entries = await eventIndexOf(platform, project).entriesSince({
    at: from - MOVED_AFTER_MS,
    limit: MAX_MAILBOXES,
  })
  const query = { project, limit: DEFAULT_LIMIT, below: sortable(to + 1) }
  const found = await mapInParallel([...new Set(entries.map(mailboxOfEntry))], (name) =>
    mailboxNamed(platform, name).listParked(query),
  )
  return found.flatMap((events = []) => events.filter(({ parked_at }) => Date.parse(parked_at) > from))
}

export const getParkedEvent = (platform: Platform, project: string, id: string): Promise<ParkedEvent> =>
  atAddress(project, id, (mailbox, address) => mailboxNamed(platform, mailbox).readParked(address))

export const deleteParkedEvent = (platform: Platform, project: string, id: string): Promise<true> =>
  atAddress(project, id, (mailbox, address) => mailboxNamed(platform, mailbox).deleteParked(address))

async function atAddress<Answer>(
  project: string,
  id: string,
  ask: (mailbox: string, address: ParkedAddress) => Promise<Answer | undefined>,
): Promise<Answer> {
  const [, mailbox, uid] = ID.exec(id) ?? []
  const answer = mailbox && uid ? await ask(mailbox, { project, uid }) : undefined
  if (answer !== undefined) return answer
  throw new Refusal('not_found', `Project "${project}" has no parked event "${id}". A run may have taken it.`)
}
