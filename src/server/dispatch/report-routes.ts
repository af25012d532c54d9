import { type ErrorBody, Refusal } from '../../common/errors.ts'
import { type Flaw, refusalOfFlaw } from '../../common/parse-json.ts'
import type { ReportItemHead as Head, ReportedSpan, Requests } from '../../wire/generated.ts'
import type { ReportAnswer, ReportItem, Span } from '../../wire/steps.ts'
import { readUsages } from '../../wire/usage.ts'
import { errorBodyOf, relocate } from '../http/answers.ts'
import { flawsByItem } from '../http/items.ts'
import type { Handler, Handlers } from '../http/route.ts'
import { checkShape } from '../http/shape.ts'
import { report } from './reports.ts'

type Item = ReportItem & { refusal?: ErrorBody }

const BODY_OF_TYPE = {
  started: 'LeaseRequest',
  release: 'LeaseRequest',
  heartbeat: 'HeartbeatRequest',
  complete: 'CompleteRequest',
  fail: 'FailRequest',
} as const

/** Workers in other languages have other words for how a span ended, and a word must not cost a step its result. */
const SPAN_STATUS_OF_WORD: Record<ReportedSpan['status'], Span['status']> = {
  ok: 'ok',
  error: 'error',
  running: 'running',
  unset: 'ok',
  succeeded: 'ok',
  failed: 'error',
  timed_out: 'error',
  cancelled: 'error',
}

function readSpan(span: ReportedSpan): Span {
  const read = { ...span, status: SPAN_STATUS_OF_WORD[span.status] }
  try {
    return span.usage ? { ...read, usage: readUsages(span.usage, ['usage']) } : read
  } catch (error) {
    // A span's usage is only shown, so one that cannot be read is kept as it came.
    if (error instanceof Refusal) return read
    throw error
  }
}

/** A result that cannot be kept still ends its attempt, or the body would run again only to be refused again. */
function refusedItem(head: Head, refusal: ErrorBody): Item {
  if (head.type !== 'fail') return { ...head, type: head.type, refusal }
  return { ...head, type: 'fail', error: { class: 'invalid_input', message: refusal.message }, refusal }
}

/** `depth` is how far down the request's body the item's fields lie. */
function toItem(head: Head, body: Requests[(typeof BODY_OF_TYPE)[Head['type']]], flaws: Flaw[], depth: number): Item {
  const { usage: given, spans }: Requests['HeartbeatRequest'] = body
  const usage = given && !flaws.some(({ path }) => path[depth] === 'usage') ? readUsages(given, ['usage']) : undefined
  // What the body spent is charged even if its result is refused.
  if (flaws[0]) return { ...refusedItem(head, refusalOfFlaw(flaws[0]).body), usage } as Item
  return { ...body, ...(usage && { usage }), ...(spans && { spans: spans.map(readSpan) }), ...head } as Item
}

function readItem(value: unknown, flaws: Flaw[]): Item {
  const { lease_id, type, ...fields } = checkShape('ReportItemHead', value)
  return toItem({ lease_id, type }, checkShape(BODY_OF_TYPE[type], fields), flaws, 2)
}

/** A single-lease route is a report of one item. */
function leaseHandler<Type extends Exclude<Head['type'], 'release'>>(
  type: Type,
  summary: string,
): Handler<`${Type}Step`> {
  const isResult = type === 'complete' || type === 'fail'
  const handler: Handler<`${Exclude<Head['type'], 'release'>}Step`> = {
    summary,
    access: ['worker'],
    limits: 'hides',
    takesFlaws: true,
    async onOversize({ caller, params: { lease_id } }, refusal) {
      if (isResult) await report(caller, { items: [refusedItem({ lease_id, type }, refusal)] })
    },
    async handle({ caller, params: { lease_id }, body, flaws }) {
      const { answers } = await report(caller, { items: [toItem({ lease_id, type }, body, flaws, 0)] })
      const answer = answers[0] as ReportAnswer
      if (!('error' in answer)) return answer
      const { error, message, ...details } = answer
      throw new Refusal(error, message, details)
    },
  }
  // The engine answers a result with a receipt, and a start or a heartbeat with a renewal.
  return handler as Handler<`${Type}Step`>
}

export const reportHandlers = {
  reportSteps: {
    summary: 'Send many starts, heartbeats and results at once, and take the leases that follow from them',
    access: ['worker'],
    limits: 'hides',
    envelope: 3,
    takesFlaws: true,
    async handle({ platform, caller, body, flaws }) {
      const flawed = flawsByItem(flaws, 'items')
      const items: Item[] = []
      const malformed = body.items.map((value, index) => {
        try {
          items.push(readItem(value, flawed.get(index) ?? []))
          return undefined
        } catch (error) {
          return relocate(errorBodyOf(platform, error), ['items', index])
        }
      })
      const { answers, leases } = await report(caller, { ...body, items })
      let next = 0
      return { answers: malformed.map((refusal) => refusal ?? (answers[next++] as ReportAnswer)), leases }
    },
  },
  startedStep: leaseHandler('started', "Say that a step's body is about to begin"),
  heartbeatStep: leaseHandler('heartbeat', 'Extend a lease, and save usage, spans or a checkpoint'),
  completeStep: leaseHandler('complete', "Report a step's output"),
  failStep: leaseHandler('fail', "Report a step's failure"),
} satisfies Partial<Handlers>
