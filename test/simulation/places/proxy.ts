import { InjectedFault } from '../faults.ts'
import type { Stage } from '../stage.ts'

const html = (status: number, text = '<!doctype html>', headers = {}): Response =>
  new Response(text, { status, headers: { 'content-type': 'text/html', ...headers } })

const PAGES: (() => Response)[] = [
  () => html(403),
  () => html(404),
  () => html(413),
  () => html(502),
  () => html(200),
  () => html(429, '', { 'retry-after': '5' }),
  () => html(403, 'error code: 1020'),
  () => html(429, 'error code: 1027'),
  () => html(503, '<span class="cf-error-code">1102</span>'),
  () => html(522),
  () => Response.json({}),
  () => Response.json({ error: 'Forbidden', message: 'no' }, { status: 403 }),
]

const swallow = (): Promise<never> => new Promise(() => {})
const refuse = (): Promise<never> => Promise.reject(new InjectedFault('connection refused'))

/** What stands between one place's processes and the engine. */
export class FaultyProxy {
  readonly #stage: Stage
  readonly #bodies = new Set<unknown>()
  #outage: { untilMs: number; answer(): Promise<Response> | Response } | undefined

  constructor(stage: Stage) {
    this.#stage = stage
  }

  async carry({ body }: RequestInit, pass: () => Promise<Response>): Promise<Response> {
    const { injector, dice, world } = this.#stage
    const now = world.clock.now()
    if (injector.strikes('outage') && now >= (this.#outage?.untilMs ?? 0)) {
      const answer = dice.pick([refuse, swallow, dice.pick(PAGES)])
      this.#outage = { untilMs: now + injector.lengthOfTrouble(), answer }
    }
    const isBatch = String(body).split('"lease_id"').length > 3
    const isRepeat = !isBatch && this.#bodies.has(body)
    this.#bodies.add(body)
    // No worker can tell a 413 for a report that has failed before from a limit on size, for which a step rightly fails.
    const passing = (page: Response): Response => (isRepeat && page.status === 413 ? html(502) : page)
    if (this.#outage && now < this.#outage.untilMs) return passing(await this.#outage.answer())
    if (isBatch && injector.strikes('batch_too_large')) return html(413)
    if (injector.strikes('request_swallowed')) return swallow()
    if (injector.strikes('request_refused')) return passing(dice.pick(PAGES)())
    const response = await pass()
    if (injector.strikes('answer_swallowed')) return dice.chance(0.5) ? swallow() : new Response(new ReadableStream())
    return injector.strikes('answer_replaced') ? passing(dice.pick(PAGES)()) : response
  }
}
