/** Turns offers into calls to the handler, within the endpoint's slots and as its health allows. */
import { Refusal } from '../../../common/errors.ts'
import type { Interest } from '../../dispatch/client.ts'
import { relayOf } from '../../outbound/relay.ts'
import type { Host, Platform } from '../../platform/ports.ts'
import type { EndpointAddress } from '../client.ts'
import { type Outcome, readAnswer } from './answers.ts'
import { type Call, Calls, CLAIM_WITHIN_MS, type Ticket } from './calls.ts'
import { type Config, maxConcurrencyOf, stepsMessage } from './config.ts'
import { interestOf } from './deployment.ts'
import type { Health } from './health.ts'
import { Offers } from './offers.ts'

/** Keeps an alarm within an invocation's limit on subrequests. The rest go out from the next. */
const MAX_CALLS_PER_ALARM = 100

export interface DispatcherHooks {
  /** A call has ended. `digest` is of the code that answered it, if any did, and `tookSteps` whether that claimed. */
  callEnded(seen?: { digest: string; at: number; tookSteps: boolean }): void
  /** An offer waits for code that the endpoint is not known to have. */
  foundUnserved(): void
}

export class Dispatcher {
  readonly calls: Calls
  readonly offers: Offers
  readonly #platform: Platform
  readonly #address: EndpointAddress
  readonly #health: Health
  readonly #hooks: DispatcherHooks
  /** Pulled, and not called for yet. */
  #tickets: Ticket[] = []

  constructor(host: Host, platform: Platform, address: EndpointAddress, health: Health, hooks: DispatcherHooks) {
    this.#platform = platform
    this.#address = address
    this.#health = health
    this.#hooks = hooks
    this.calls = new Calls(host, platform.now())
    this.offers = new Offers(platform, address.project, this.calls)
  }

  get isIdle(): boolean {
    return this.calls.size === 0 && this.#tickets.length === 0 && this.offers.nextAt === Infinity
  }

  /** When it can next pull or call. */
  nextAt(config: Config): number {
    if (this.#freeSlots(config) === 0) return Infinity
    return Math.max(this.#tickets.length > 0 ? 0 : this.offers.nextAt, this.#health.retryAt)
  }

  interestIfFull(config: Config): Interest | undefined {
    return this.calls.size < maxConcurrencyOf(config) ? undefined : interestOf(this.#address.name, config.deployment)
  }

  expireCalls(): void {
    const now = this.#platform.now()
    for (const { shard, requestId } of this.calls.expire(now)) {
      this.offers.visit(shard)
      if (requestId !== undefined) continue
      this.#health.fail('claim', `The endpoint did not come for its steps within ${CLAIM_WITHIN_MS / 1000} s.`, now)
    }
  }

  async pull(config: Config): Promise<void> {
    const maxCalls = this.#room(config)
    if (maxCalls === 0) return
    const { tickets, unserved } = await this.offers.pull(this.#request(config, maxCalls))
    this.#tickets = tickets
    if (unserved) this.#hooks.foundUnserved()
  }

  /** Asks every Queue, and calls for nothing. Those that have work stay due. */
  async survey(config: Config): Promise<void> {
    this.offers.visitAll()
    const { tickets } = await this.offers.pull(this.#request(config, 1))
    for (const { shard } of tickets) this.offers.visit(shard)
  }

  /** Makes the calls for what was pulled, as far as there is still room. */
  call(config: Config): void {
    const now = this.#platform.now()
    for (const ticket of this.#tickets.splice(0)) {
      if (this.#room(config) === 0) {
        this.offers.visit(ticket.shard)
        continue
      }
      this.#health.probe(now)
      const call = this.calls.open(`msg_${this.#platform.randomHex(12)}`, ticket, now)
      this.#platform.background(this.#send(config, call))
    }
  }

  #request({ deployment }: Config, maxCalls: number) {
    const { name } = this.#address
    return { endpoint: name, interest: interestOf(name, deployment), maxCalls, perCall: deployment.concurrency }
  }

  /** A failing endpoint gets one call at a time. */
  #freeSlots(config: Config): number {
    const free = Math.max(maxConcurrencyOf(config) - this.calls.size, 0)
    if (!this.#health.failure) return Math.min(free, MAX_CALLS_PER_ALARM)
    return this.calls.hasUnclaimed ? 0 : Math.min(free, 1)
  }

  #room(config: Config): number {
    return this.#platform.now() < this.#health.retryAt ? 0 : this.#freeSlots(config)
  }

  async #send(config: Config, call: Call): Promise<void> {
    const platform = this.#platform
    const { project, name } = this.#address
    const message = stepsMessage(platform, this.#address, config, call)
    const outcome = await relayOf(platform, `${project}/${name}`, call.slot)
      .post(message)
      .then(readAnswer, (error: unknown) => {
        if (!(error instanceof Refusal)) throw error
        return undefined
      })
    if (this.calls.find(call.id)) this.#end(config, call, outcome)
  }

  /** There is no `outcome` if the Relay was lost. */
  #end({ deployment }: Config, call: Call, outcome: Outcome | undefined): void {
    const now = this.#platform.now()
    const tookSteps = call.requestId !== undefined
    const digest = outcome && 'answer' in outcome ? outcome.answer.digest : undefined
    if (tookSteps && digest === undefined) this.calls.disconnect(call, now)
    else this.calls.close(call)
    // Its claim may have left some of the offer, or may never have been made.
    this.offers.visit(call.shard)
    if (outcome && 'failure' in outcome) {
      this.#health.fail(tookSteps ? 'answer' : 'claim', `The endpoint ${outcome.failure}.`, now)
    } else if (tookSteps) {
      if (outcome) this.#health.pass('answer')
    } else if (!outcome) this.#health.fail('claim', 'The engine was restarting as it called the endpoint.', now)
    else if (digest === deployment.digest) this.#health.fail('claim', 'The endpoint answered but took no step.', now)
    this.#hooks.callEnded(digest === undefined ? undefined : { digest, at: call.startedAt, tookSteps })
  }
}
