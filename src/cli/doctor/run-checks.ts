/** The checks that start runs. */
import { setTimeout } from 'node:timers/promises'
import type { JournalEvent } from '../../wire/runs.ts'
import { type Checkup, EVENT, SLEEP_MS } from './checkup.ts'
import { type Finding, failed, ok, SEE_LOGS } from './findings.ts'

const RUN_PATIENCE_MS = 12_000
const LIST_PAUSE_MS = 250
const TIMED_STARTS = 5

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? 0
const millis = (ms: number): string => `${Math.round(ms)} ms`

/** Resolves to nothing if `work` takes too long. It must end when its signal does. */
async function inTime<Result>(
  checkup: Checkup,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result | undefined> {
  const late = AbortSignal.timeout(RUN_PATIENCE_MS)
  try {
    return await work(AbortSignal.any([checkup.signal, late]))
  } catch (error) {
    if (late.aborted) return undefined
    throw error
  }
}

/** The whole journal, or nothing if the run does not end in time. Any other way to wait would ask after the run, and so wake it. */
function journalOf(
  checkup: Checkup,
  runId: string,
  onEntry?: (entry: JournalEvent) => unknown,
): Promise<JournalEvent[] | undefined> {
  return inTime(checkup, async (signal) => {
    const entries: JournalEvent[] = []
    for await (const entry of checkup.client.runs.watch(runId, { signal })) {
      entries.push(entry)
      await onEntry?.(entry)
    }
    return entries
  })
}

const durationOf = (journal: JournalEvent[]): number =>
  Date.parse(journal.at(-1)?.at ?? '') - Date.parse(journal[0]?.at ?? '')

/** Says what is wrong, unless the run has succeeded in time. */
async function faultOf(checkup: Checkup, runId: string, journal: unknown): Promise<Finding | undefined> {
  const { run } = await checkup.client.runs.get(runId, { signal: checkup.signal })
  if (journal && run.status === 'succeeded') return undefined
  const what = journal ? `ended as ${run.status}` : `had not ended after ${RUN_PATIENCE_MS / 1_000} s`
  const reasons = [run.error, run.waiting_on?.message, checkup.workerError?.message].filter(Boolean)
  return failed([`The run ${what}.`, ...reasons].join(' '), SEE_LOGS)
}

export async function checkAlarms(checkup: Checkup): Promise<Finding> {
  const { sleeper } = checkup.workflows
  await checkup.client.definitions.put(sleeper)
  const runId = await checkup.start(sleeper)
  const journal = await journalOf(checkup, runId)
  const sleep = `a sleep of ${SLEEP_MS / 1_000} s`
  if (journal)
    return (
      (await faultOf(checkup, runId, journal)) ??
      ok(`An alarm ended ${sleep}, ${millis(durationOf(journal) - SLEEP_MS)} late.`)
    )
  return failed(
    `No alarm had ended ${sleep} after ${RUN_PATIENCE_MS / 1_000} s.`,
    "Cloudflare holds alarms back while the account's spending limit for Durable Objects is reached, and for up to a minute in a failover. Check that limit and the Worker's logs, and try again.",
  )
}

export async function checkRun(checkup: Checkup): Promise<Finding> {
  const { client, workflows } = checkup
  await checkup.serve()
  const runId = await checkup.start(workflows.parent)
  const sendEvent = ({ kind, payload }: JournalEvent) =>
    kind === 'run_waiting' && payload.reason === 'event' && client.events.publish({ event: EVENT, key: checkup.id })
  const journal = await journalOf(checkup, runId, sendEvent)
  const fault = await faultOf(checkup, runId, journal)
  if (fault) return fault
  const isListed = await inTime(checkup, async (signal) => {
    while ((await client.runs.list({ definitionId: workflows.parent.id, signal })).runs.length === 0)
      await setTimeout(LIST_PAUSE_MS, undefined, { signal })
    return true
  })
  if (!isListed) return failed('The run succeeded, but lists do not show it.', SEE_LOGS)
  return ok(
    `It took an event, ran a child on a worker here, and is listed. It lasted ${millis(durationOf(journal ?? []))}.`,
  )
}

async function medianTime(work: () => Promise<unknown>): Promise<number> {
  const times: number[] = []
  while (times.length < TIMED_STARTS) {
    const began = performance.now()
    await work()
    times.push(performance.now() - began)
  }
  return median(times)
}

export async function measureSpeed(checkup: Checkup): Promise<Finding> {
  const { client, workflows, stepTimes, signal } = checkup
  const runId = await checkup.start(workflows.timed)
  const fault = await faultOf(checkup, runId, await journalOf(checkup, runId))
  if (fault) return fault
  const step = median(stepTimes.slice(1).map((time, index) => time - (stepTimes[index] ?? 0)))
  const start = await medianTime(() => checkup.start(workflows.sleeper))
  const trip = await medianTime(() => client['~internals'].connection.call('health', { signal }))
  return ok(
    `A start takes ${millis(start)}, and a step on a worker here ${millis(step)}. Any request from here takes ${millis(trip)}.`,
  )
}
