import { Refusal } from '../../common/errors.ts'
import { canonicalJson } from '../../common/json.ts'
import { servedBy } from '../../definition/code-versions.ts'
import { isWork, Plan } from '../../definition/plan.ts'
import type { DefinitionDocument } from '../../definition/types.ts'
import { validateDocument } from '../../definition/validate.ts'
import { type Workflow, withDescendants } from '../../sdk/builder/workflow.ts'
import type { StepwardEnv } from '../../sdk/context.ts'
import { checkWholeNumber } from '../../sdk/errors.ts'
import { type FailedAttempt, logFailure } from '../../sdk/execute/failure.ts'
import { Bodies, fixedPoolOf } from '../../sdk/poll/bodies.ts'
import type { Release, ReleaseCode } from '../../wire/operations.ts'
import { DEFAULT_LEASE_MS, DEFAULT_POOL } from '../../wire/steps.ts'
import { checkShape } from '../http/shape.ts'
import type { Platform, ServedSteps, WorkerCode } from '../platform/ports.ts'
import { Publisher, type Triggers } from './publisher.ts'

export interface CodeOptions<Bindings = StepwardEnv> extends Triggers<Bindings> {
  /** Their bodies run in this Worker, with those of the workflow objects that they name as subworkflows. */
  workflows: Workflow[]
  /** The pools whose steps run here. Default `['default']`: the steps that name none. */
  pools?: string[]
  /** Where the workflows are published. Default `default`. */
  project?: string
  /** The most bodies of one run at once. Default 240. */
  concurrency?: number
  /** How soon a body that died with its object is begun again, if nothing asks after its run. Default 30,000. */
  leaseMs?: number
  /** Told of each attempt that fails here. Default: `console.error`, with the stack and the causes. */
  onStepFailure?: (failed: FailedAttempt) => void
}

interface Deployed {
  workflow: Workflow
  document: DefinitionDocument
  /** The body as canonical JSON. */
  identity: string
}

/** The user's workflows in the engine's Worker. It is made as the module loads, so a mistake in them fails the deploy. */
export class DeployedCode<Bindings = StepwardEnv> implements WorkerCode {
  readonly project: string
  readonly pools: string[]
  readonly concurrency: number
  readonly leaseMs: number
  readonly onStepFailure: WorkerCode['onStepFailure']
  readonly #deployed: Deployed[]
  readonly #publisher: Publisher<Bindings>
  /** A plan is shared by all the runs of its version. */
  readonly #served = new WeakMap<Plan, ServedSteps>()

  constructor(options: CodeOptions<Bindings>) {
    const workflows = withDescendants(options.workflows)
    this.project = options.project ?? 'default'
    this.pools = options.pools?.length ? options.pools : [DEFAULT_POOL]
    this.concurrency = checkWholeNumber('concurrency', options.concurrency ?? 240, 1)
    this.leaseMs = checkWholeNumber('leaseMs', options.leaseMs ?? DEFAULT_LEASE_MS, 1_000)
    this.onStepFailure = options.onStepFailure ?? logFailure
    checkShape('ClaimRequest', {
      worker_id: 'engine',
      project: this.project,
      pools: this.pools,
      lease_ms: this.leaseMs,
    })
    new Bodies().checkPools(workflows, this.pools)
    this.#deployed = workflows.map(checked)
    const documents = this.#deployed.map(({ document }) => document)
    this.#publisher = new Publisher(this, documents, options)
  }

  has(project: string, definitionId: string): boolean {
    return project === this.project && this.#deployed.some(({ workflow }) => workflow.id === definitionId)
  }

  describe(): ReleaseCode {
    const workflows = this.#deployed.map(({ workflow, document }) => {
      const work = new Plan(document.body).positions().filter(isWork)
      const remote_steps = work.map(({ node }) => node.id).filter((id) => !workflow.bodies.has(id))
      return { definition: document, remote_steps }
    })
    return { project: this.project, pools: this.pools, workflows }
  }

  stepsOf(definitionId: string, plan: Plan): ServedSteps | undefined {
    if (this.#served.has(plan)) return this.#served.get(plan)
    const identity = canonicalJson(plan.body)
    const own = this.#deployed.findLast((code) => code.workflow.id === definitionId && code.identity === identity)
    return own && this.#serve(plan, () => ({ workflow: own.workflow }))
  }

  async stepsOfOther(platform: Platform, definitionId: string, version: number, plan: Plan): Promise<ServedSteps> {
    const { definitions } = await this.release(platform)
    const newer = this.#deployed
      .map((code, index) => ({ ...code, version: definitions[index]?.version ?? 0 }))
      .filter((code) => code.workflow.id === definitionId && code.version > version)
      .map((code) => ({ ...code, plan: new Plan(code.document.body) }))
      .sort((a, b) => b.version - a.version)
    const versions = servedBy(plan, newer)
    return this.#serve(plan, (nodeId) => newer.find((code) => code.version === versions.get(nodeId)))
  }

  async bodies(platform: Platform): Promise<Bodies> {
    const { definitions } = await this.release(platform)
    const bodies = new Bodies()
    for (const [index, { workflow }] of this.#deployed.entries()) bodies.add(workflow, definitions[index]?.version ?? 0)
    return bodies
  }

  release(platform: Platform, { recheck = false } = {}): Promise<Release> {
    return this.#publisher.release(platform, recheck)
  }

  /** `codeFor` gives the workflow that serves a node and, if that is not the plan's own, its version. */
  #serve(plan: Plan, codeFor: (nodeId: string) => { workflow: Workflow; version?: number } | undefined): ServedSteps {
    const wanted = plan.positions().flatMap((position) => {
      const pool = isWork(position) && fixedPoolOf(plan.work(position.node.id))
      return pool === undefined || (pool && this.pools.includes(pool)) ? [position.node.id] : []
    })
    const found = wanted.filter((id) => codeFor(id)?.workflow.bodies.has(id))
    const complete = found.length === wanted.length
    const isOwn = complete && found.every((id) => codeFor(id)?.version === undefined)
    const served = {
      complete,
      servedBy: isOwn ? undefined : new Map(found.map((id) => [id, codeFor(id)?.version])),
      bodyFor: (nodeId: string) => codeFor(nodeId)?.workflow.bodies.get(nodeId),
    }
    this.#served.set(plan, served)
    return served
  }
}

function checked(workflow: Workflow): Deployed {
  try {
    const document = validateDocument(JSON.parse(JSON.stringify(workflow.document())))
    return { workflow, document, identity: canonicalJson(document.body) }
  } catch (error) {
    throw error instanceof Refusal
      ? new TypeError(`the workflow "${workflow.id}" is not valid: ${error.message}`)
      : error
  }
}
