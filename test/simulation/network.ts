import { Refusal } from '../../src/common/errors.ts'
import type { Caller } from '../../src/server/platform/caller.ts'
import type { Platform } from '../../src/server/platform/ports.ts'
import type { MemoryWorld } from '../../src/testing/memory/index.ts'
import type { Dice } from './dice.ts'
import { type FaultInjector, InjectedFault } from './faults.ts'

export type Service<Answer> = (caller: Caller) => Promise<Answer>

const isTransient = (error: unknown): boolean =>
  error instanceof InjectedFault || (error instanceof Refusal && error.body.error === 'unavailable')

/** The way from clients and workers to the router. */
export class Network {
  readonly #world: MemoryWorld
  readonly #injector: FaultInjector
  readonly #dice: Dice

  constructor(world: MemoryWorld, injector: FaultInjector, dice: Dice) {
    this.#world = world
    this.#injector = injector
    this.#dice = dice
  }

  /** One try. `undefined` means that the caller cannot tell whether it took effect. */
  async attempt<Answer>(service: Service<Answer>): Promise<{ answer: Answer } | undefined> {
    try {
      await this.#travel()
      const answer = await this.#route(service).finally(() => this.#travel())
      return this.#injector.strikes('answer_lost') ? undefined : { answer }
    } catch (error) {
      if (!isTransient(error)) throw error
      return undefined
    }
  }

  /** Repeats the request until it is answered. */
  async insist<Answer>(service: Service<Answer>): Promise<Answer> {
    for (;;) {
      const reply = await this.attempt(service)
      if (reply) return reply.answer
      await this.backOff()
    }
  }

  /** As `insist`, with a refusal of the expected kinds as `undefined`. */
  async insistUnless<Answer>(expected: string[], service: Service<Answer>): Promise<Answer | undefined> {
    try {
      return await this.insist(service)
    } catch (error) {
      if (error instanceof Refusal && expected.includes(error.body.error)) return undefined
      throw error
    }
  }

  backOff(): Promise<void> {
    return this.#world.clock.sleep(20 + this.#dice.duration(3_000))
  }

  async #travel(): Promise<void> {
    const { clock, distance } = this.#world
    if (distance.clientMs > 0) await clock.sleep(distance.clientMs)
    await this.#injector.travel()
  }

  /** Runs the service in a router that may die before any of its calls, background ones included. */
  #route<Answer>(service: Service<Answer>): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const platform = this.#world.request()
      let crashed = false
      const send: Platform['send'] = (kind, name, message) => {
        crashed ||= this.#injector.strikes('router_crash')
        if (!crashed) return platform.send(kind, name, message)
        reject(new InjectedFault('the router crashed'))
        return new Promise(() => {})
      }
      service({ platform: { ...platform, send } }).then(resolve, reject)
    })
  }
}
