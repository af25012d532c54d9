import { Refusal } from '../../common/errors.ts'
import type { ReportAnswer, ReportReply, StepNews } from '../../wire/steps.ts'
import type { Handler, Handlers } from '../http/route.ts'
import type { Rivals } from './client.ts'
import { Fronts } from './fronts.ts'
import { interestOf } from './offer-names.ts'
import { readItems, refusedItem, toItem } from './report-items.ts'
import { report } from './reports.ts'
import { readStepNews } from './step-news.ts'

type SingleType = 'started' | 'heartbeat' | 'complete' | 'fail'

/** A single-lease route is a report of one item. */
function leaseHandler<Type extends SingleType>(type: Type, summary: string): Handler<`${Type}Step`> {
  const isResult = type === 'complete' || type === 'fail'
  const handler: Handler<`${SingleType}Step`> = {
    summary,
    access: ['worker'],
    limits: 'hides',
    takesFlaws: true,
    async onOversize({ caller, params: { lease_id } }, refusal) {
      if (isResult) await report(caller, { items: [refusedItem({ lease_id, type }, refusal)] })
    },
    async handle({ caller, params: { lease_id }, body, flaws }) {
      const { answers } = await report(caller, { items: [toItem({ lease_id, type }, body, flaws, 0)] })
      const answer = answers[0] as Exclude<ReportAnswer, StepNews>
      if (!('error' in answer)) return answer
      const { error, message, ...details } = answer
      throw new Refusal(error, message, details)
    },
  }
  // The engine answers a result with a receipt, and a start or a heartbeat with a renewal.
  return handler as Handler<`${Type}Step`>
}

type BatchCall = Parameters<Handler<'reportSteps'>['handle']>[0]

export async function reportBatch({ platform, caller, body, flaws }: BatchCall, rivals?: Rivals): Promise<ReportReply> {
  const { gives_way: _givesWay, ...request } = body
  const { items, allAnswers } = readItems(platform, body.items, flaws)
  const { answers, leases } = await report(caller, { ...request, items, rivals })
  return { answers: allAnswers(answers), leases }
}

async function rivalsOf({ platform, caller, project, body }: BatchCall): Promise<Rivals | undefined> {
  const { gives_way, worker_id } = body
  if (!gives_way || worker_id === undefined) return undefined
  const interest = interestOf({ ...body, worker_id }, gives_way.definitions ?? caller.definitions)
  const fronts = await new Fronts(platform, project, interest).highest()
  return fronts.length > 0 ? { fronts, slots: 1, toAny: gives_way.to_equals } : undefined
}

export const reportHandlers = {
  reportSteps: {
    summary: 'Send many starts, heartbeats and results at once, and take the leases that follow from them',
    access: ['worker'],
    limits: 'hides',
    envelope: 3,
    takesFlaws: true,
    handle: async (call) => reportBatch(call, await rivalsOf(call)),
  },
  readStepNews: {
    summary: "Read what has become of a body's steps from code, waiting up to wait_ms for something new",
    access: ['worker'],
    limits: 'hides',
    handle: ({ caller, params, body }) => readStepNews(caller, params.lease_id, body),
  },
  startedStep: leaseHandler('started', "Say that a step's body is about to begin"),
  heartbeatStep: leaseHandler('heartbeat', 'Extend a lease, and save usage, spans, chunks or a checkpoint'),
  completeStep: leaseHandler('complete', "Report a step's output"),
  failStep: leaseHandler('fail', "Report a step's failure"),
} satisfies Partial<Handlers>
