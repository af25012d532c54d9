import { canonicalJson } from '../../common/json.ts'
import type { DefinitionBody } from '../../definition/types.ts'
import type { Workflow } from '../builder/workflow.ts'
import { ApiError } from '../errors.ts'
import type { Definitions } from './definitions.ts'

const identity = (body: DefinitionBody): string => canonicalJson(JSON.parse(JSON.stringify(body)))
const isForbidden = (error: unknown): error is ApiError => error instanceof ApiError && error.code === 'forbidden'

/** Which stored version each workflow object is. The engine is asked once for each. */
export class Versions {
  readonly #definitions: Definitions
  readonly #known = new WeakMap<Workflow, { revision: number; version: Promise<number> }>()
  readonly #publications = new Set<Promise<unknown>>()

  constructor(definitions: Definitions) {
    this.#definitions = definitions
  }

  /** Notes that a worker is publishing, so that a start made right after `serve()` does not overtake it. */
  expect(publication: Promise<unknown>): void {
    const settled: Promise<unknown> = publication.catch(() => undefined).then(() => this.#publications.delete(settled))
    this.#publications.add(settled)
  }

  async published(): Promise<void> {
    if (this.#publications.size > 0) await Promise.all(this.#publications)
  }

  remember(workflow: Workflow, version: number): void {
    this.#known.set(workflow, { revision: workflow.revision, version: Promise.resolve(version) })
  }

  of(workflow: Workflow): Promise<number> {
    const known = this.#known.get(workflow)
    if (known?.revision === workflow.revision) return known.version
    const version = this.#find(workflow)
    this.#known.set(workflow, { revision: workflow.revision, version })
    version.catch(() => this.#known.delete(workflow))
    return version
  }

  async #find(workflow: Workflow): Promise<number> {
    try {
      return (await this.#definitions.put(workflow)).version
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
