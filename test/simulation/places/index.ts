import { isWork, Plan } from '../../../src/definition/plan.ts'
import type { DefinitionBody } from '../../../src/definition/types.ts'
import type { StepBody, Workflow } from '../../../src/sdk/index.ts'
import type { Life } from '../../../src/testing/memory/index.ts'
import type { ObjectHandle } from '../../../src/testing/memory/seams.ts'
import { DEFAULT_POOL } from '../../../src/wire/steps.ts'
import { POOLS } from '../generator/input.ts'
import { drawProgram } from '../generator/program.ts'
import type { Stage } from '../stage.ts'
import type { RunStorage } from '../storage.ts'
import { SimulatedWorker } from '../worker.ts'
import { Bodies } from './bodies.ts'
import { ENDPOINT_URL, PushedEndpoint } from './endpoint.ts'
import { EngineWorker } from './engine.ts'
import { PollingWorker } from './polling.ts'
import { PLACES, type Place } from './site.ts'

/** A place that holds the workflows' code. */
interface Deployment {
  /** The first call sets it up. */
  deploy(workflows: Workflow[]): Promise<void> | void
  stop?(): Promise<void> | void
}

/** Decides where each pool's bodies run, and deploys the code there. */
export class Places {
  /** A deploy has brought a new version, which only the sweep is sure to tell waiting runs of. */
  hasNewCode = false
  readonly #stage: Stage
  readonly #bodies: Bodies
  readonly #workers: SimulatedWorker[] = []
  readonly #deployments: Deployment[] = []
  readonly #engine: EngineWorker | undefined
  #workflows: Workflow[] = []

  constructor(stage: Stage, storage: RunStorage) {
    const { world } = stage
    this.#stage = stage
    this.#bodies = new Bodies(stage, storage, () => this.#redeploy())
    const staysUp = stage.features.has('bad_network')
    if (staysUp) stage.injector.keepToNetwork()
    stage.ledger.executor = { otherWorkers: [], staysUp }
    const poolsOf = this.#drawPools()
    const [protocol, worker, engine, pushed] = PLACES.map(poolsOf)
    if (protocol) this.#startWorkers(protocol)
    if (worker) this.#deployments.push(new PollingWorker(stage, worker))
    this.#engine = engine && new EngineWorker(stage, engine)
    if (this.#engine) this.#deployments.push(this.#engine)
    const endpoint = pushed && new PushedEndpoint(stage, pushed)
    if (endpoint) this.#deployments.push(endpoint)
    world.outside = (url, init) =>
      endpoint && url === ENDPOINT_URL ? endpoint.answer(url, init) : this.#bodies.answer(url)
  }

  envOf(life: Life): object {
    return { site: this.#engine?.siteOf(life) }
  }

  afterLostCommits(object: ObjectHandle): void {
    this.#bodies.afterLostCommits(object)
  }

  /** An earlier version stays in the code, for the runs that need it. */
  add(id: string, body: DefinitionBody, children: string[] = []): void {
    this.hasNewCode ||= this.#engine !== undefined && this.#workflows.some((workflow) => workflow.id === id)
    this.#workflows.push(this.#workflowOf(id, body, children))
  }

  async deploy(): Promise<void> {
    await Promise.all(this.#deployments.map((deployment) => deployment.deploy([...this.#workflows])))
  }

  stop(): void {
    for (const place of [...this.#workers, ...this.#deployments]) this.#stage.spawn(Promise.resolve(place.stop?.()))
  }

  #drawPools(): (place: Place) => string[] | undefined {
    const { dice, features } = this.#stage
    const pools = features.has('pools') ? [DEFAULT_POOL, ...POOLS] : [DEFAULT_POOL]
    const placeOf = (pool: string): Place => {
      if (!features.has('sdk')) return 'protocol'
      if (features.has('busy')) return 'engine'
      if (features.has('bad_network')) return dice.pick(['worker', 'worker', 'endpoint'])
      return dice.pick(pool === DEFAULT_POOL ? ['worker', 'engine', 'endpoint'] : PLACES)
    }
    const places = pools.map(placeOf)
    return (place) => (places.includes(place) ? pools.filter((_, index) => places[index] === place) : undefined)
  }

  #startWorkers(pools: string[]): void {
    const stage = this.#stage
    const shares = stage.dice.pick([[pools], [pools, pools.slice(0, 1)], pools.map((pool) => [pool])])
    for (const [index, share] of shares.entries()) {
      stage.ledger.executor?.otherWorkers.push(`worker-${index}`)
      this.#workers.push(new SimulatedWorker(stage, `worker-${index}`, share))
    }
    for (const worker of this.#workers) stage.spawn(worker.serve())
  }

  /** The same code again, or a new version of the root in place of the old, whose runs it must then serve. */
  #redeploy(): void {
    const { dice, spawn } = this.#stage
    const root = this.#workflows.find(({ id }) => id === 'root')
    if (root && dice.chance(0.4)) {
      const { body } = root.document()
      this.add('root', { ...body, output: { ...(body.output as object), revision: dice.hex(2) } })
      this.#workflows = this.#workflows.filter((workflow) => workflow !== root)
    }
    spawn(this.deploy())
  }

  /** A step's program stays the same in every version, since a retry takes its finished steps along. */
  #workflowOf(id: string, body: DefinitionBody, children: string[]): Workflow {
    const { dice, features, ledger } = this.#stage
    const isFirst = !this.#workflows.some((workflow) => workflow.id === id)
    const plan = new Plan(body)
    const bodies = new Map<string, StepBody>()
    for (const { node, isCompensation } of plan.positions().filter(isWork)) {
      const name = `${id}/${node.id}`
      const mayMakeSteps = features.has('code_steps') && !isCompensation && plan.work(node.id).effect !== 'at_most_once'
      if (isFirst && mayMakeSteps && dice.chance(0.5)) ledger.programs.set(name, drawProgram(dice, features, children))
      bodies.set(node.id, this.#bodies.bodyOf(mayMakeSteps ? ledger.programs.get(name) : undefined))
    }
    return { id, bodies, children: new Set(), revision: 0, document: () => ({ id, body }) }
  }
}
