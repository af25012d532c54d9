import { setTimeout } from 'node:timers/promises'
import { expected } from '../../src/common/invariant.ts'
import type { DefinitionBody } from '../../src/definition/types.ts'
import { ApiError, type Client, type Run, type RunDetail } from '../../src/sdk/index.ts'
import { PROFILES } from '../../src/testing/memory/distance.ts'
import { Dice } from '../simulation/dice.ts'
import { drawInput, EVENT_NAMES } from '../simulation/generator/input.ts'
import { type History, readRecord } from '../simulation/history.ts'
import { Ledger, type Message } from '../simulation/ledger.ts'
import { ensure } from '../simulation/violation.ts'
import { CHAINS } from './bodies.ts'
import { generateDefinitions } from './workflows.ts'

/** How long after the last kill a run may still take. */
const PATIENCE_MS = 300_000

/** The clients: each starts a run, sends it events, and now and then cancels it. */
export class Load {
  readonly #client: Client
  readonly #dice: Dice
  readonly #definitions: Map<string, DefinitionBody>
  readonly #history: History = { records: new Map(), ledger: new Ledger(), troubledFromMs: 0, distance: PROFILES.zero }
  readonly #customers: Promise<string>[] = []
  readonly #chains: Promise<Run>[] = []

  constructor(client: Client, seed: number) {
    this.#client = client
    this.#dice = new Dice(seed + 2)
    this.#definitions = generateDefinitions(seed)
  }

  /** Waits for all but the latest clients first, so that a slow machine is not buried in open requests. */
  async growTo(runs: number): Promise<void> {
    await Promise.all(this.#customers.slice(0, -60))
    while (this.#customers.length < runs) {
      const customer = this.#act(`order-${this.#customers.length}`)
      customer.catch(() => {}) // It is awaited later.
      this.#customers.push(customer)
    }
  }

  /** Starts a run of each kind of chain. Nobody waits for them until the end, so it is not a request that moves them. */
  startChains(): void {
    for (const [definitionId, { width }] of Object.entries(CHAINS)) {
      const chain = this.#client.runs.start({ definitionId, input: Array(width).fill(0) })
      chain.catch(() => {}) // It is awaited later.
      this.#chains.push(chain)
    }
  }

  async finish(): Promise<{ history: History; chains: RunDetail[] }> {
    const { runs } = this.#client
    for (const runId of await Promise.all(this.#customers)) await this.#record(runId)
    const chains: RunDetail[] = []
    for (const { run_id } of await Promise.all(this.#chains)) {
      await runs.wait(run_id, { timeoutMs: PATIENCE_MS })
      chains.push(await runs.get(run_id))
    }
    await this.#checkList([...this.#history.records.values(), ...chains])
    return { history: this.#history, chains }
  }

  async #act(key: string): Promise<string> {
    const dice = this.#dice
    const { runs, events } = this.#client
    const { ledger } = this.#history
    const definitionId = dice.pick([...this.#definitions.keys()].filter((id) => id.startsWith('root')))
    await setTimeout(dice.between(0, 1_000))
    const input = drawInput(dice, { tag: key, key, at: Date.now() + dice.duration(3_000) })
    const run = await runs.start({ definitionId, input })
    ledger.sightings.push(run)
    if (JSON.stringify(this.#definitions.get(definitionId)).match(/wait_event|subworkflow/) && dice.chance(0.8)) {
      await setTimeout(dice.between(0, 1_000))
      const message: Message = { id: key, key, event: dice.pick(EVENT_NAMES), sentMs: Date.now() }
      ledger.messages.push(message)
      const { outcome } = await events.publish({ event: message.event, key, payload: { id: key, n: 1, items: [1] } })
      message.acknowledged = { atMs: Date.now(), outcome }
    }
    if (dice.chance(0.05))
      ledger.cancels.push({ runId: run.run_id, compensate: true, answer: await runs.cancel(run.run_id) })
    return run.run_id
  }

  async #record(runId: string): Promise<void> {
    const { runs } = this.#client
    await runs.wait(runId, { timeoutMs: PATIENCE_MS })
    const bodyOf = ({ definition_id }: Run) => expected(this.#definitions.get(definition_id), definition_id)
    const record = await readRecord(
      bodyOf,
      (cursor) => runs.get(runId, { cursor }),
      (after) => runs.events(runId, { after }),
    )
    this.#history.records.set(runId, record)
    for (const { child_run_id } of record.attempts) {
      // A child that was cancelled before it began has no run.
      if (child_run_id) await this.#record(child_run_id).catch(ignoreNotFound)
    }
  }

  async #checkList(records: { run: Run }[]): Promise<void> {
    const listed = new Map<string, string>()
    let cursor: string | undefined
    do {
      const { runs, page } = await this.#client.runs.list({ limit: 100, cursor })
      for (const { run_id, status } of runs) listed.set(run_id, status)
      cursor = page.next_cursor
    } while (cursor)
    const wrong = records.filter(({ run }) => listed.get(run.run_id) !== run.status)
    const size = records.length
    ensure(wrong.length === 0 && listed.size === size, 'the list holds each run, as it ended', {
      listed: listed.size,
      size,
      wrong: wrong[0]?.run,
    })
  }
}

function ignoreNotFound(error: unknown): void {
  if (!(error instanceof ApiError && error.status === 404)) throw error
}
