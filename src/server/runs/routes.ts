import { Refusal } from '../../common/errors.ts'
import { formatPlace } from '../../common/field-path.ts'
import { checkValueSize, jsonBytes } from '../../common/json.ts'
import type { Run, StartRequest } from '../../wire/runs.ts'
import { listRuns } from '../catalog/lists.ts'
import { releaseBody } from '../http/body.ts'
import { lastEventId } from '../http/event-stream.ts'
import { allowedStart, checkedFilter } from '../http/inputs.ts'
import type { Call, Handlers } from '../http/route.ts'
import { answerBudget } from '../platform/in-flight.ts'
import { readChildren } from './children.ts'
import { cancelRun, pauseRun } from './controls.ts'
import { streamJournal } from './journal-stream.ts'
import { migrateRun } from './migrations.ts'
import { awaitResult, getRun, readJournal, readTrace, withoutLargeValues } from './reads.ts'
import { previewRetry, retryRun } from './retries.ts'
import { startRun } from './starts.ts'
import { withWaitExplained, withWaitsExplained } from './waiting-on.ts'

/** A key or token may have been revoked during the wait. */
function afterWaiting(call: Call & { query: { wait_ms?: number } }, wait: (ms: number) => Promise<Run>): Promise<Run> {
  const { platform, query, key, token } = call
  if (!query.wait_ms || !(key || token)) return wait(query.wait_ms ?? 0)
  return wait(query.wait_ms).then(
    (run) =>
      answerBudget(platform).ifRoom(platform, jsonBytes(run), () => call.authorizeAgain().then(() => run)) ??
      authorizeAndReadAgain(call, run.run_id),
  )
}

/** Many large results may come at once, and cannot all be held while their keys are checked. */
async function authorizeAndReadAgain(call: Call, runId: string): Promise<Run> {
  await call.authorizeAgain()
  return awaitResult(call.caller, runId, 0)
}

/** Not `async`, which would hold the input for all of the wait. */
function startAndWait(call: Call<unknown, unknown, StartRequest>, waitMs: number): Promise<Run> {
  const { platform, caller, body, project } = call
  const deadline = platform.now() + waitMs
  return startRun(caller, allowedStart(caller, body, project), waitMs).then((started) => {
    const leftMs = deadline - platform.now()
    if (started.status !== 'running' || leftMs <= 0) return started
    body.input = undefined
    releaseBody(call.request)
    const run = withoutLargeValues(started)
    // The run has started, so a wait that fails must not look like a start that did.
    return awaitResult(caller, run.run_id, leftMs, run).catch(() => run)
  })
}

export const runHandlers = {
  startRun: {
    summary: 'Start a run, and with wait_ms wait for its end',
    access: ['execute'],
    limits: 'refuses',
    handle: (call) => afterWaiting(call, (ms) => startAndWait(call, ms)),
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
    tokens: ['progress'],
    async handle({ caller, params, query, token }) {
      const { children: withChildren, ...asked } = query
      // Read first, so that the larger answer is not held meanwhile.
      const children = withChildren && !token ? await readChildren(caller, params.run_id) : undefined
      const detail = await getRun(caller, params.run_id, token ? { ...asked, values: false } : asked)
      return withWaitsExplained(caller, { ...detail, children })
    },
  },
  awaitResult: {
    summary: 'Read a run as soon as it ends, or when the wait is over',
    access: ['read', 'execute'],
    limits: 'hides',
    tokens: ['result', 'progress'],
    handle: async (call) =>
      withWaitExplained(
        call.caller,
        await afterWaiting(call, (ms) => awaitResult(call.caller, call.params.run_id, ms)),
      ),
  },
  readJournal: {
    summary: "Read a run's journal, or follow it as server-sent events",
    access: ['read'],
    limits: 'hides',
    tokens: ['progress'],
    async handle(call) {
      const { request, caller, params } = call
      const { after = -1, limit } = call.query
      const values = call.token ? false : call.query.values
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
    tokens: ['cancel'],
    handle({ caller, params, body, token }) {
      if (token && body.compensate === false)
        throw new Refusal('forbidden', 'It takes a key to skip the compensations.', { field: 'compensate' })
      return cancelRun(caller, params.run_id, body)
    },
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
  migrateRun: {
    summary: 'Move a live run to another version of its definition',
    access: ['execute'],
    limits: 'hides',
    handle: ({ caller, params, body }) => migrateRun(caller, params.run_id, body),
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
      return (body.dry_run ? previewRetry : retryRun)(caller, params.run_id, body)
    },
  },
} satisfies Partial<Handlers>
