/** What a run cannot know of its own wait, added as it is read. */
import { jsonBytes } from '../../common/json.ts'
import type { Run, RunDetail, WaitingOn } from '../../wire/runs.ts'
import { endpointTrouble } from '../endpoints/waiting-on.ts'
import { gateOf, slotIdOf } from '../limits/client.ts'
import { logUnlessRefusal } from '../platform/alarms.ts'
import type { Caller } from '../platform/caller.ts'
import { answerBudget } from '../platform/in-flight.ts'
import { within } from '../platform/waiting.ts'
import { runOf } from './client.ts'

/** A read of a run does not depend on any other object. */
const LONGEST_WAIT_MS = 1_000

type Explain = (caller: Caller, run: Run, waiting: WaitingOn) => Promise<Partial<WaitingOn> | undefined>

const EXPLAINERS: Partial<Record<WaitingOn['reason'], Explain>> = { worker: endpointTrouble, concurrency: placeInLine }

/** Adds nothing if there is no room to hold the `answer` that the run is part of meanwhile. */
export async function withWaitExplained(caller: Caller, run: Run, answer: object = run): Promise<Run> {
  const { platform } = caller
  const { waiting_on } = run
  const explain = waiting_on && EXPLAINERS[waiting_on.reason]
  if (!explain) return run
  let explained = waiting_on
  const ask = async (): Promise<void> => {
    explained = { ...waiting_on, ...(await explain(caller, run, waiting_on)) }
  }
  await answerBudget(platform).ifRoom(platform, jsonBytes(answer), () =>
    within(
      platform,
      LONGEST_WAIT_MS,
      ask().catch((error: unknown) => logUnlessRefusal(platform, error)),
    ),
  )
  return { ...run, waiting_on: explained }
}

export async function withWaitsExplained(caller: Caller, detail: RunDetail): Promise<RunDetail> {
  const explain = async (waiting_on: WaitingOn): Promise<WaitingOn> =>
    (await withWaitExplained(caller, { ...detail.run, waiting_on }, detail)).waiting_on ?? waiting_on
  const [run, also_waiting_on] = await Promise.all([
    withWaitExplained(caller, detail.run, detail),
    detail.also_waiting_on && Promise.all(detail.also_waiting_on.map(explain)),
  ])
  return { ...detail, run, also_waiting_on }
}

async function placeInLine(
  { platform, definitions }: Caller,
  { run_id: runId, definition_id }: Run,
  { message }: WaitingOn,
): Promise<Partial<WaitingOn> | undefined> {
  const { waitsAt } = await runOf(platform, runId).slotState()
  const found = waitsAt && (await gateOf(platform, waitsAt.gate).placeOf({ id: slotIdOf({ runId, ...waitsAt }) }))
  if (!found) return undefined
  const { place, holders } = found
  const visible = holders.filter(({ definitionId = definition_id }) => definitions?.includes(definitionId) ?? true)
  return {
    message: `${message} It is ${place === 1 ? 'next' : `number ${place}`} in line.`,
    place,
    holders: visible.map((holder) => ({ run_id: holder.runId, step_key: holder.step })),
  }
}
