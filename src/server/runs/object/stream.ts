/** The calls that write and read a run's stream. A child's events are copied into its parent's, and so on up. */
import { expected } from '../../../common/invariant.ts'
import {
  type ChildStream,
  findStreamStart,
  type Reported,
  type RunState,
  readStream,
  readWrites,
} from '../../../engine/index.ts'
import type { StreamPage } from '../../../wire/runs.ts'
import type { ReportAnswer } from '../../../wire/steps.ts'
import { type Exchanged, noSuchRun, runOf, type StreamQuery } from '../client.ts'
import { withBudgetVerdict } from './budgets.ts'
import type { RunSession } from './session.ts'

export function readStreamFrom(run: RunState, { after, fromStep }: StreamQuery): StreamPage & { stepKey?: string } {
  if (after !== undefined || fromStep === undefined) return readStream(run, after ?? 0)
  const start = findStreamStart(run, fromStep)
  return { ...readStream(run, start.after), stepKey: start.key }
}

/** Whether a report can wait for others. A body's first chunks cannot, or a short step's result would wait behind them. */
export function isStreaming(items: Reported[]): boolean {
  const mayWait = (item: Reported): boolean =>
    item.type === 'heartbeat' && Boolean(item.chunks && item.chunk_offset) && item.checkpoint === undefined
  return items.length > 0 && items.every(mayWait)
}

export async function reportInTurn(session: RunSession, items: Reported[], pools?: string[]): Promise<ReportAnswer[]> {
  const { run, log, platform, stream } = session
  const arrivedAt = platform.now()
  const answers = await stream.inTurn(`report ${JSON.stringify(pools)}`, items, (all) => {
    if (log.tombstone) throw noSuchRun(run.spec.id)
    return session.apply({ type: 'exchange', items: all, pools }).answers
  })
  // Workers that send that much later come to arrive together, just before the next write.
  const held_ms = Math.ceil(platform.now() - arrivedAt)
  const told = <Answer extends ReportAnswer>(answer: Answer): Answer => {
    // That of a step from code is inside its body's news.
    if ('answer' in answer && answer.answer) return { ...answer, answer: told(answer.answer) }
    return 'expires_at' in answer ? { ...answer, held_ms } : answer
  }
  return held_ms > 0 ? answers.map(told) : answers
}

export async function takeStreaming(session: RunSession, items: Reported[], pools?: string[]): Promise<Exchanged> {
  const answers = await reportInTurn(session, items, pools)
  await session.catchUp()
  const commit = session.run.ended ? undefined : session.log.last
  return {
    answers: withBudgetVerdict(session, items, answers),
    commit,
    leases: [],
    bytes: 0,
    oversize: false,
    remaining: 0,
  }
}

export async function takeChildStream(
  session: RunSession | undefined,
  { urgent, ...stream }: ChildStream & { urgent?: boolean },
): Promise<number | null> {
  if (!session) return null
  const store = async (streams: ChildStream[]): Promise<(number | null)[]> =>
    session.log.tombstone ? [] : session.applyForObject({ type: 'child_streams', streams })
  const [count = null] = await (urgent ? store([stream]) : session.stream.inTurn('children', [stream], store))
  return count
}

/** Resolves once the parent has all that the stream holds now. */
export async function forwardStream({ run, platform, stream }: RunSession, urgent?: boolean): Promise<void> {
  const { runId, key } = expected(run.spec.parent, 'the parent')
  const { streamed = 0 } = run.head
  for (let { forwarded } = stream; forwarded === undefined || forwarded < streamed; { forwarded } = stream) {
    // With no writes, the call only asks how far the parent is.
    const after = forwarded ?? streamed
    const writes = forwarded === undefined ? [] : readWrites(run, after)
    const count = await runOf(platform, runId).childStream({ key, after, writes, urgent: urgent || !forwarded })
    stream.forwarded = Math.max(stream.forwarded ?? 0, count ?? Infinity)
  }
}
