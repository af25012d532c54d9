import type { JournalPage, Run, RunDetail, Trace } from '../../wire/runs.ts'
import { type Caller, scopeOf } from '../platform/caller.ts'
import { priceUsage } from '../usage/pricing.ts'
import type { DetailQuery, JournalQuery } from './client.ts'
import { END_TOPIC, journalTopic, runOf } from './client.ts'

export async function getRun(caller: Caller, runId: string, query: DetailQuery): Promise<RunDetail> {
  return runOf(caller.platform, runId).detail({ ...query, ...scopeOf(caller) })
}

export async function readTrace(caller: Caller, runId: string, query: { cursor?: string }): Promise<Trace> {
  const { platform } = caller
  const trace = await runOf(platform, runId).trace({ ...query, ...scopeOf(caller) })
  // A lease is charged as a whole; its spans are priced only to be shown.
  for (const span of trace.spans) {
    if (!span.usage || span.cost_usd !== undefined) continue
    const { costUsd, unpriced } = await priceUsage(platform, span.usage)
    if (unpriced === undefined) span.cost_usd = costUsd
  }
  return trace
}

/** `known` is the run as the caller has just seen it. */
export function awaitResult(caller: Caller, runId: string, waitMs: number, known?: Run): Promise<Run> {
  const ask = (leftMs: number): Promise<Run> =>
    runOf(caller.platform, runId).result({ ...scopeOf(caller), waitMs: leftMs })
  return follow(caller, runId, END_TOPIC, waitMs, ask, (run) => run.status !== 'running', known)
}

type Journal = JournalPage & { ended: boolean }

export function readJournal(
  caller: Caller,
  runId: string,
  query: JournalQuery & { waitMs?: number },
): Promise<Journal> {
  const ask = (leftMs: number): Promise<Journal> =>
    runOf(caller.platform, runId).journal({ ...query, ...scopeOf(caller), waitMs: leftMs })
  return follow(
    caller,
    runId,
    journalTopic(query.after),
    query.waitMs ?? 0,
    ask,
    ({ events, ended }) => ended || events.length > 0,
  )
}

/** The run holds the request only while it is busy. The rest of the wait is the router's, which is not billed for it. */
async function follow<Answer>(
  { platform, signal }: Caller,
  runId: string,
  topic: string,
  waitMs: number,
  ask: (leftMs: number) => Promise<Answer>,
  isNews: (answer: Answer) => boolean,
  known?: Answer,
): Promise<Answer> {
  const deadline = platform.now() + waitMs
  for (let answer = known ?? (await ask(waitMs)); ; answer = await ask(deadline - platform.now())) {
    const leftMs = deadline - platform.now()
    if (isNews(answer) || leftMs <= 0) return answer
    const woken = await platform.listen('Run', runId, topic, leftMs, signal)
    // A run that has not ended may still have moved, but a journal with no news is as it was.
    if (!woken) return topic === END_TOPIC && !signal?.aborted ? ask(0) : answer
  }
}
