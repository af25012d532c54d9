import { isRefusal } from '../../src/common/errors.ts'
import type { JsonObject } from '../../src/common/json-types.ts'
import { eraseRun, eraseSubject } from '../../src/server/erasure/erase.ts'
import { cancelRun, pauseRun } from '../../src/server/runs/controls.ts'
import { awaitResult } from '../../src/server/runs/reads.ts'
import { previewRetry, retryRun } from '../../src/server/runs/retries.ts'
import { startRun } from '../../src/server/runs/starts.ts'
import type { RetryRequest, Run } from '../../src/wire/runs.ts'
import { debounces } from './generator/features.ts'
import { drawInput, PRIORITIES } from './generator/input.ts'
import { KEYS, sendAtRandom, watchAndAnswer } from './messages.ts'
import { migrateAtRandom } from './migrations.ts'
import { PROJECT, pauseUpTo, type Stage } from './stage.ts'

export function inputFor({ dice, world, features }: Stage, tag: string): JsonObject {
  // A long array reaches snapshots, sealed pages and a foreach's window. Its items must be quick, or it takes days.
  const isSlow = (['subworkflow', 'sleep', 'loop', 'wait_event'] as const).some((kind) => features.has(kind))
  const longest = !isSlow && !features.has('code_steps') && dice.chance(0.03) ? 400 : features.has('busy') ? 16 : 4
  return drawInput(dice, { tag, key: dice.pick(KEYS), at: world.clock.now() + dice.duration(90_000) }, longest)
}

/** Starts one run, meddles with it, waits for its end, and may then retry and erase it. */
export class Customer {
  readonly #stage: Stage
  readonly #tag: string
  /** Once its erasure has been asked for, a run may be gone. */
  readonly #refusals: string[] = []

  constructor(stage: Stage, tag: string) {
    this.#stage = stage
    this.#tag = tag
  }

  async act(definitionId: string, stepIds: string[]): Promise<void> {
    const stage = this.#stage
    const { dice, features, network } = stage
    await pauseUpTo(stage, 20_000)
    const erases = features.has('erasure') && dice.chance(0.7)
    const request = {
      project: PROJECT,
      definition_id: definitionId,
      input: inputFor(stage, this.#tag),
      // A run with no subject whose starter waits is listed late, which is a path of its own.
      correlation: erases || dice.chance(0.3) ? { user_id: this.#tag } : {},
      ...dice.maybe(features.has('pools') ? 0.6 : 0, () => ({ priority: dice.pick(PRIORITIES) })),
      ...dice.maybe(features.has('pools') ? 0.7 : 0, () => ({ fairness_key: dice.pick([this.#tag, 'shared']) })),
      idempotency_key: `start-${dice.hex(4)}`,
    }
    // One start in two, which leaves the others to show that a run with no tags is listed as well.
    const tags = /[0-7]$/.test(request.idempotency_key) ? { customer: this.#tag } : undefined
    const waitMs = dice.pick([0, 0, 2_000])
    const started = debounces(features)
      ? await this.#startMany({ ...request, tags })
      : await network.insist((caller) => startRun(caller, { ...request, tags }, waitMs))
    if (erases && dice.chance(0.4)) return void (await Promise.all([this.#follow(started), this.#erase()]))
    let run = await this.#follow(started)
    for (let round = 0; run && round < 2 && features.has('retry'); round++) {
      const retry = await this.#retry(run, stepIds)
      run = retry && (await this.#follow(retry))
    }
    if (erases) await this.#erase(started.run_id)
  }

  /** Sends a burst of starts, and then repeats each. Gives the run of the first. */
  async #startMany(request: Parameters<typeof startRun>[1]): Promise<Run> {
    const { dice, network, ledger } = this.#stage
    const start = async (idempotency_key: string): Promise<Run> => {
      await pauseUpTo(this.#stage, 6_000)
      const run = await network.insist((caller) => startRun(caller, { ...request, idempotency_key }))
      const first = ledger.debounced.get(idempotency_key) ?? run.run_id
      this.#stage.require(first === run.run_id, 'a repeated start names the same run', { first, run })
      ledger.debounced.set(idempotency_key, run.run_id)
      return run
    }
    const keys = dice.list(2, 5, (index) => `${request.idempotency_key}-${index}`)
    const [first] = await Promise.all([...keys, ...keys].map(start))
    return first as Run
  }

  async #follow(started: Run): Promise<Run | undefined> {
    const { dice, features, network, ledger } = this.#stage
    const runId = started.run_id
    const meddling = Promise.all([
      features.has('cancel') && dice.chance(0.6) && this.#cancel(runId),
      features.has('pause') && dice.chance(0.8) && this.#pause(runId),
      ...(features.has('migrate') ? dice.list(1, 5, () => migrateAtRandom(this.#stage, runId)) : []),
      ...(features.has('signals') ? dice.list(0, 3, () => sendAtRandom(this.#stage, runId)) : []),
      dice.chance(0.6) && watchAndAnswer(this.#stage, runId),
    ])
    this.#stage.spawn(meddling)
    let run: Run | undefined = started
    while (run?.status === 'running') {
      ledger.sightings.push(run)
      run = await network.insistUnless(this.#refusals, (caller) => awaitResult(caller, runId, 600_000))
    }
    if (run) ledger.sightings.push(run)
    await meddling
    return run
  }

  async #cancel(runId: string): Promise<void> {
    const { dice, network, ledger } = this.#stage
    await pauseUpTo(this.#stage, 30_000)
    const cancel: (typeof ledger.cancels)[number] = { runId, compensate: dice.chance(0.7) }
    ledger.cancels.push(cancel)
    const request = { compensate: cancel.compensate }
    cancel.answer = await network.insistUnless(this.#refusals, (caller) => cancelRun(caller, runId, request))
    if (cancel.answer) ledger.sightings.push(cancel.answer)
  }

  async #pause(runId: string): Promise<void> {
    const { network, ledger, world } = this.#stage
    const set = (paused: boolean) =>
      network.insistUnless(['conflict', 'not_found'], (caller) => pauseRun(caller, runId, paused))
    await pauseUpTo(this.#stage, 10_000)
    const paused = await set(true)
    const acknowledgedMs = world.clock.now()
    await pauseUpTo(this.#stage, 30_000)
    if (paused) ledger.pauses.push({ runId, acknowledgedMs, resumeSentMs: world.clock.now() })
    await set(false)
    // A stray copy of the pause may land after the resume, and nothing could tell it from a new one.
    await world.clock.sleep(60_000)
    await set(false)
  }

  /** Asks twice at once, as two operators might. */
  async #retry(run: Run, stepIds: string[]): Promise<Run | undefined> {
    const { dice, network, ledger } = this.#stage
    const failedItems = dice.chance(0.4)
    if (run.status === 'succeeded' && !failedItems && dice.chance(0.7)) return undefined
    const restarts = (run.status === 'succeeded' && !failedItems) || dice.chance(0.15)
    const request: RetryRequest = {
      force: dice.chance(0.6),
      keep_events: dice.chance(0.6),
      failed_items: failedItems,
      ...(restarts && { from_step: dice.pick(stepIds) }),
      ...dice.maybe(run.error_code === 'max_cost_usd' ? 0.8 : 0.1, () => ({ max_cost_usd: dice.between(1, 8) })),
    }
    const preview = await network.insistUnless(['conflict', 'bad_request'], (caller) =>
      previewRetry(caller, run.run_id, request).catch((error: unknown) => {
        if (isRefusal(error, 'conflict') && error.message.includes('has not ended')) return 'too early' as const
        throw error
      }),
    )
    const ask = async (): Promise<Run | undefined> => {
      const entry: (typeof ledger.retries)[number] = { of: run.run_id, request, preview }
      ledger.retries.push(entry)
      const retry = await network.insistUnless(['conflict', 'bad_request'], (caller) =>
        retryRun(caller, run.run_id, request),
      )
      entry.runId = retry?.run_id
      return retry
    }
    await pauseUpTo(this.#stage, 5_000)
    const [first, second] = await Promise.all([ask(), ask()])
    return first ?? second
  }

  /** Keeps asking until nothing of the subject is in flight. */
  async #erase(runId?: string): Promise<void> {
    const { dice, network, ledger, world } = this.#stage
    const erasure = { tag: this.#tag, askedMs: world.clock.now(), done: false }
    await pauseUpTo(this.#stage, 10_000)
    ledger.erasures.push(erasure)
    this.#refusals.push('not_found')
    if (runId && dice.chance(0.5))
      await network.insistUnless(['conflict', 'not_found'], (caller) => eraseRun(caller, runId))
    for (let waitMs = 1_000; !erasure.done; waitMs *= 2) {
      const answer = await network.insist((caller) => eraseSubject(caller, PROJECT, this.#tag))
      erasure.done = answer.runs_in_flight === 0
      await world.clock.sleep(erasure.done ? 0 : waitMs)
    }
  }
}
