/** A report is split by run, and each run commits its part once. */
import { type ErrorBody, Refusal } from '../../common/errors.ts'
import { checkValueSize } from '../../common/json.ts'
import { MAX_BATCH_BYTES } from '../../common/limits.ts'
import { type Reported, UNKNOWN_LEASE } from '../../engine/index.ts'
import { parseLeaseId } from '../../wire/lease-id.ts'
import { MAX_REPORT_ITEMS, type ReportItem, type ReportReply, type ReportRequest } from '../../wire/steps.ts'
import { type Caller, scopeOf } from '../platform/caller.ts'
import type { Platform } from '../platform/ports.ts'
import { redactSpans } from '../redaction.ts'
import { runOf } from '../runs/client.ts'
import { priceUsage } from '../usage/pricing.ts'

type Item = ReportItem & { refusal?: ErrorBody }

export interface Report extends Omit<ReportRequest, 'items' | 'worker_id'> {
  worker_id?: string
  items: Item[]
}

/** Room in the reply for each item's answer. */
const ANSWER_BYTES = 600

export async function report(caller: Caller, { items, take = {}, worker_id, ...rest }: Report): Promise<ReportReply> {
  const { platform, pools: allowed } = caller
  // A key that is limited to pools takes follow-on leases from no others.
  const pools = allowed
    ? (rest.pools?.length ? rest.pools : allowed).filter((pool) => allowed.includes(pool))
    : rest.pools
  const mayTake = !allowed || pools?.length !== 0
  const reply: ReportReply = { answers: items.map(() => UNKNOWN_LEASE), leases: [] }
  const parts = new Map<string, { positions: number[]; items: Reported[] }>()
  for (const [position, item] of items.entries()) {
    const runId = parseLeaseId(item.lease_id)?.runId
    if (runId === undefined) continue
    const part = parts.get(runId) ?? { positions: [], items: [] }
    parts.set(runId, part)
    part.positions.push(position)
    part.items.push('usage' in item && item.usage ? await priced(platform, checked(item)) : checked(item))
  }
  const maxBytes = (MAX_BATCH_BYTES - items.length * ANSWER_BYTES) / parts.size
  let room = MAX_REPORT_ITEMS
  await Promise.all(
    [...parts].map(async ([runId, part]) => {
      const max = Math.min(take[runId] ?? 0, room)
      room -= max
      const want =
        worker_id === undefined || max === 0 || !mayTake
          ? undefined
          : { terms: { ...rest, worker_id, pools }, max, maxBytes }
      try {
        const { answers, leases } = await runOf(platform, runId).exchange({
          ...scopeOf(caller),
          items: part.items,
          want,
        })
        for (const [index, position] of part.positions.entries())
          reply.answers[position] = answers[index] ?? UNKNOWN_LEASE
        reply.leases.push(...leases)
      } catch (error) {
        if (!(error instanceof Refusal)) throw error
        if (error.body.error !== 'not_found')
          for (const position of part.positions) reply.answers[position] = error.body
      }
    }),
  )
  return reply
}

/** The item with its spans redacted or, if a value is too large, with that refusal in place of its values. */
function checked(item: Item): Item {
  const redacted = 'spans' in item && item.spans ? { ...item, spans: redactSpans(item.spans) } : item
  try {
    if (item.type === 'complete')
      for (const field of ['output', 'state'] as const) checkValueSize(field, item[field] ?? null)
    if (item.type === 'heartbeat') checkValueSize('checkpoint', item.checkpoint ?? null)
    if (item.type === 'fail') checkValueSize('error.details', item.error.details ?? null)
    return redacted
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    const withoutValues = { output: undefined, state: undefined, checkpoint: undefined }
    const failure = item.type === 'fail' && { error: { ...item.error, details: undefined } }
    return { ...redacted, ...withoutValues, ...failure, refusal: error.body } as Item
  }
}

async function priced(platform: Platform, item: Item): Promise<Reported> {
  return 'usage' in item && item.usage ? { ...item, charge: await priceUsage(platform, item.usage) } : item
}
