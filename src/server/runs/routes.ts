import { formatPlace, refusalAt } from '../../common/field-path.ts'
import { checkValueSize } from '../../common/json.ts'
import type { Run } from '../../wire/runs.ts'
import { listRuns } from '../catalog/lists.ts'
import { withEndpointTrouble } from '../endpoints/waiting-on.ts'
import { allowedStart, checkedFilter } from '../http/inputs.ts'
import type { Call, Handlers } from '../http/route.ts'
import { cancelRun, pauseRun } from './controls.ts'
import { streamJournal } from './journal-stream.ts'
import { awaitResult, getRun, readJournal, readTrace } from './reads.ts'
import { retryRun } from './retries.ts'
import { startRun } from './starts.ts'

async function afterWaiting(
  call: Call & { query: { wait_ms?: number } },
  wait: (ms: number) => Promise<Run>,
): Promise<Run> {
  const run = await wait(call.query.wait_ms ?? 0)
  if (call.query.wait_ms && call.caller.project) await call.authorizeAgain()
  return run
}

function lastEventId({ headers }: Request): number | undefined {
  const text = headers.get('last-event-id')
  if (!text) return undefined
  if (!/^(?:-1|\d{1,15})$/.test(text)) throw refusalAt(['Last-Event-ID'], 'must be the seq of a journal entry')
  return Number(text)
}

export const runHandlers = {
  startRun: {
    summary: 'Start a run, and with wait_ms wait for its end',
    access: ['execute'],
    limits: 'refuses',
    handle: (call) =>
      afterWaiting(call, (ms) => startRun(call.caller, allowedStart(call.caller, call.body, call.project), ms)),
  },
  listRuns: {
    summary: 'List runs, newest first',
    access: ['read'],
    limits: 'hides',
    handle: ({ caller, project, query }) => listRuns(caller, checkedFilter(query, project)),
  },
  getRun: {
    summary: 'Read a run with its attempts, timers and waits',
    access: ['read'],
    limits: 'hides',
    async handle({ platform, caller, params, query }) {
      const detail = await getRun(caller, params.run_id, query)
      return { ...detail, run: await withEndpointTrouble(platform, detail.run) }
    },
  },
  awaitResult: {
    summary: 'Read a run as soon as it ends, or when the wait is over',
    access: ['read', 'execute'],
    limits: 'hides',
    handle: async (call) =>
      withEndpointTrouble(
        call.platform,
        await afterWaiting(call, (ms) => awaitResult(call.caller, call.params.run_id, ms)),
      ),
  },
  readJournal: {
    summary: "Read a run's journal, or follow it as server-sent events",
    access: ['read'],
    limits: 'hides',
    async handle(call) {
      const { request, caller, params } = call
      const { after = -1, limit, values } = call.query
      if (request.headers.get('accept')?.toLowerCase().includes('text/event-stream')) {
        return streamJournal(call, params.run_id, lastEventId(request) ?? after, values)
      }
      const { events, has_more } = await readJournal(caller, params.run_id, { after, limit, values })
      return { events, has_more }
    },
  },
  readTrace: {
    summary: "Read a run's spans",
    access: ['read'],
    limits: 'hides',
    handle: ({ caller, params, query }) => readTrace(caller, params.run_id, query),
  },
  cancelRun: {
    summary: 'Cancel a run and every run under it',
    access: ['execute'],
    limits: 'hides',
    handle: ({ caller, params, body }) => cancelRun(caller, params.run_id, body),
  },
  pauseRun: {
    summary: 'Stop leasing the steps of a run and of the runs under it',
    access: ['execute'],
    limits: 'hides',
    handle: ({ caller, params }) => pauseRun(caller, params.run_id, true),
  },
  resumeRun: {
    summary: 'Let a paused run go on',
    access: ['execute'],
    limits: 'hides',
    handle: ({ caller, params }) => pauseRun(caller, params.run_id, false),
  },
  retryRun: {
    summary: 'Start a new run that keeps what an ended one achieved',
    access: ['execute'],
    limits: 'hides',
    envelope: 2,
    handle({ caller, params, body }) {
      for (const [stepKey, output] of Object.entries(body.outputs ?? {})) {
        checkValueSize(formatPlace(['outputs', stepKey]), output)
      }
      return retryRun(caller, params.run_id, body)
    },
  },
} satisfies Partial<Handlers>
