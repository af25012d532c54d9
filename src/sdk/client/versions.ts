import { canonicalJson } from '../../common/json.ts'
import type { DefinitionBody } from '../../definition/types.ts'
import type { Workflow } from '../builder/workflow.ts'
import { ApiError } from '../errors.ts'
import { type Runtime, steadyNow } from '../runtime.ts'
import type { Definitions } from './definitions.ts'

const identity = (body: DefinitionBody): string => canonicalJson(JSON.parse(JSON.stringify(body)))
const isForbidden = (error: unknown): error is ApiError => error instanceof ApiError && error.code === 'forbidden'

/** How long after a worker began to publish a start still waits for it. It is longer than the client's retries take. */
const PUBLICATION_WAIT_MS = 10_000

/**
 * Which stored version each workflow object is.
 *
 * In a Cloudflare Worker one client serves many requests, and a promise is never fulfilled once the request that made
 * it has ended. So only numbers are kept, and no call depends on another's promise.
 */
export class Versions {
  readonly #definitions: Definitions
  readonly #runtime: Runtime
  readonly #known = new WeakMap<Workflow, { revision: number; version: number }>()
  /** The look-ups of this turn of the event loop, which are all one request's. A burst of starts shares them. */
  readonly #justAsked = new Map<Workflow, Promise<number>>()
  /** Each with the time until which starts wait for it. */
  readonly #publications = new Map<Promise<unknown>, number>()

  constructor(definitions: Definitions, runtime: Runtime) {
    this.#definitions = definitions
    this.#runtime = runtime
  }

  /** Notes that a worker is publishing, so that a start made right after `serve()` does not overtake it. */
  expect(publication: Promise<unknown>): void {
    const settled: Promise<unknown> = publication.catch(() => undefined).then(() => this.#publications.delete(settled))
    this.#publications.set(settled, steadyNow(this.#runtime) + PUBLICATION_WAIT_MS)
  }

  async published(): Promise<void> {
    for (const [settled, untilMs] of [...this.#publications]) {
      await new Promise<void>((resolve) => {
        const cancel = this.#runtime.setTimer(resolve, Math.max(0, untilMs - steadyNow(this.#runtime)))
        // The runtime may reject the promise of a request that has ended.
        void Promise.allSettled([settled]).then(cancel).then(resolve)
      })
      this.#publications.delete(settled)
    }
  }

  remember(workflow: Workflow, version: number, revision = workflow.revision): void {
    this.#known.set(workflow, { revision, version })
  }

  async of(workflow: Workflow): Promise<number> {
    const { revision } = workflow
    const known = this.#known.get(workflow)
    if (known?.revision === revision) return known.version
    const asking = this.#justAsked.get(workflow) ?? this.#find(workflow)
    this.#justAsked.set(workflow, asking)
    void Promise.resolve().then(() => this.#justAsked.delete(workflow))
    const version = await asking
    this.remember(workflow, version, revision)
    return version
  }

  async #find(workflow: Workflow): Promise<number> {
    try {
      return (await this.#definitions.put(workflow, { stranded: false })).version
    } catch (error) {
      if (!isForbidden(error)) throw error
      // A key that may not publish can still start a version that a worker has published.
      const { version, body } = workflow.document()
      if (version !== undefined) return version
      const wanted = identity(body)
      const stored = await this.#definitions.list({ id: workflow.id }).catch((refused: unknown) => {
        if (!isForbidden(refused)) throw refused
        const message = `The version of workflow "${workflow.id}" cannot be looked up: ${refused.message} Or give the workflow a version, or start the current one with start({ definitionId }).`
        throw new ApiError(refused.status, { ...refused.body, message })
      })
      const match = stored.find((definition) => identity(definition.body) === wanted)
      if (!match) throw error
      return match.version
    }
  }
}
