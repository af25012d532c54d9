import type { ModelUsage } from '../../sdk/context.ts'
import { AgentError, quote } from '../errors.ts'
import type { InstalledModel } from './installed.ts'

/** What a run has used so far, over all its models. */
export interface UsageTotals {
  calls: number
  inputTokens: number
  outputTokens: number
}

export interface ModelBudget {
  calls: number
  maxCalls: number
  /** How many more calls this model may take, under its own ceiling and the run's. */
  remaining: number
}

/** The calls that have ended, in the form that a durable step saves. */
export interface Spending {
  totals: UsageTotals
  callsByModel: [modelId: string, calls: number][]
}

export const NOTHING_SPENT: Spending = { totals: { calls: 0, inputTokens: 0, outputTokens: 0 }, callsByModel: [] }

interface Account {
  /** Calls that the model's own allowance does not count. */
  calls: number
  inFlight: number
}

/** One run's call budget and usage collector. */
export class RunBudget {
  readonly #maxModelCalls: number
  readonly #totals: UsageTotals
  readonly #endedCalls: Map<string, number>
  readonly #accounts = new Map<string, Account>()
  #inFlight = 0

  constructor(maxModelCalls: number, spent: Spending) {
    this.#maxModelCalls = maxModelCalls
    this.#totals = { ...spent.totals }
    this.#endedCalls = new Map(spent.callsByModel)
  }

  get totals(): UsageTotals {
    return { ...this.#totals, calls: this.#totals.calls + this.#inFlight }
  }

  /** A call that a crash cuts off is left out: the next attempt has to make it again, and must have room to. */
  get spending(): Spending {
    return { totals: { ...this.#totals }, callsByModel: [...this.#endedCalls] }
  }

  of(model: InstalledModel): ModelBudget {
    const { maxCalls } = model.allowance
    const calls = this.#account(model).calls + (model.allowance.calls ?? 0)
    return {
      calls,
      maxCalls,
      remaining: Math.max(0, Math.min(maxCalls - calls, this.#maxModelCalls - this.totals.calls)),
    }
  }

  checkRoom(model: InstalledModel): void {
    const { calls, maxCalls, remaining } = this.of(model)
    if (remaining > 0) return
    const spent =
      calls >= maxCalls
        ? `Model ${quote(model.id)} has used its maxCalls of ${maxCalls}`
        : `The run has used its maxModelCalls of ${this.#maxModelCalls}`
    throw new AgentError('BUDGET', `${spent}. Raise it, or end the run sooner.`)
  }

  /** Spends one call. The function that it returns is to be called when the call has ended, however it ends. */
  spend(model: InstalledModel): (usage: ModelUsage | undefined) => void {
    this.checkRoom(model)
    const account = this.#account(model)
    if (model.allowance.calls === undefined) account.calls++
    account.inFlight++
    this.#inFlight++
    return (usage) => {
      account.inFlight--
      this.#inFlight--
      this.#endedCalls.set(model.id, this.of(model).calls - account.inFlight)
      this.#totals.calls++
      this.#totals.inputTokens += usage?.inputTokens ?? 0
      this.#totals.outputTokens += usage?.outputTokens ?? 0
    }
  }

  #account({ id, allowance }: InstalledModel): Account {
    // A runtime that outlived the earlier attempt still counts its calls; one made after a crash does not.
    const account = this.#accounts.get(id) ?? {
      calls: Math.max(0, (this.#endedCalls.get(id) ?? 0) - (allowance.calls ?? 0)),
      inFlight: 0,
    }
    this.#accounts.set(id, account)
    return account
  }
}
