import { isRefusal, Refusal } from '../../common/errors.ts'
import { fingerprint } from '../../common/hash.ts'
import type { DefinitionBody, SubworkflowNode } from '../../definition/types.ts'
import { eventsOf, isContainer, membersOf } from '../../engine/plan.ts'
import type { Start } from '../../engine/start.ts'
import type { Pin } from '../../engine/state/types.ts'
import type { Run, StartRequest, StoredDefinition } from '../../wire/runs.ts'
import { resolveDefinition } from '../definitions/client.ts'
import { planOf } from '../definitions/plans.ts'
import type { Caller, InProject } from '../platform/caller.ts'
import type { Platform } from '../platform/ports.ts'
import { shardFor } from '../platform/shards.ts'
import { runOf } from './client.ts'
import { awaitResult } from './reads.ts'

export async function startRun(
  caller: Caller,
  request: InProject<StartRequest> & { scheduled_for?: string },
  waitMs = 0,
): Promise<Run> {
  const { platform } = caller
  const { project, definition_id, version, input, correlation = {}, idempotency_key: idempotencyKey } = request
  const id = `run_${idempotencyKey === undefined ? platform.randomHex(16) : fingerprint('start', project, idempotencyKey)}`
  const deadline = platform.now() + waitMs
  const prepared = await prepareStart(platform, id, project, definition_id, version)
  const start = {
    ...prepared,
    input,
    correlation,
    idempotencyKey,
    scheduledFor: request.scheduled_for,
    versionNamed: version !== undefined,
  }
  const run = await runOf(platform, id).start({ start, waitMs, definitions: caller.definitions })
  const leftMs = deadline - platform.now()
  // The run has started, so a wait that fails must not look like a start that did.
  return run.status === 'running' && leftMs > 0 ? awaitResult(caller, id, leftMs, run).catch(() => run) : run
}

export type Prepared = Pick<Start, 'id' | 'project' | 'definitionId' | 'version' | 'body' | 'pins' | 'shard'>

/** Settles the versions that a run and its children will use. */
export async function prepareStart(
  platform: Platform,
  id: string,
  project: string,
  definitionId: string,
  wanted: number | undefined,
): Promise<Prepared> {
  const { version, body } = await resolveDefinition(platform, project, definitionId, wanted)
  const pins: Record<string, Pin> = {}
  const known = new Map<string, Pin>()
  for (const node of subworkflowsOf(body)) {
    const name = `${node.definition}@${node.version}`
    const pin = known.get(name) ?? (await pinOf(platform, project, node))
    known.set(name, pin)
    pins[node.id] = pin
  }
  return { id, project, definitionId, version, body, pins, shard: shardFor(platform, id) }
}

async function pinOf(platform: Platform, project: string, node: SubworkflowNode): Promise<Pin> {
  const child = await findChild(platform, project, node)
  // Better refused now than after the steps before it have run.
  if (!child && node.version !== 'latest') {
    const wanted = node.version === undefined ? '' : `version ${node.version} of `
    throw new Refusal(
      'not_found',
      `Step ${node.id} needs ${wanted}the definition "${node.definition}", which project "${project}" lacks.`,
    )
  }
  const events = new Set<string>()
  let floats = node.version === 'latest'
  const tree = new Map(child ? [[`${child.id}@${child.version}`, child]] : [])
  let compensates = false
  for (const { body } of tree.values()) {
    compensates ||= [...planOf(body).positions()].some(({ undoes }) => undoes)
    for (const step of body.steps) if (step.kind === 'wait_event') for (const event of eventsOf(step)) events.add(event)
    for (const inner of subworkflowsOf(body)) {
      floats ||= typeof inner.version !== 'number'
      const found = await findChild(platform, project, inner)
      if (found) tree.set(`${found.id}@${found.version}`, found)
    }
  }
  return { version: node.version === 'latest' ? undefined : child?.version, events: [...events], floats, compensates }
}

async function findChild(
  platform: Platform,
  project: string,
  node: SubworkflowNode,
): Promise<StoredDefinition | undefined> {
  try {
    return await resolveDefinition(
      platform,
      project,
      node.definition,
      node.version === 'latest' ? undefined : node.version,
    )
  } catch (error) {
    if (isRefusal(error, 'not_found')) return undefined
    throw error
  }
}

function subworkflowsOf({ steps }: DefinitionBody): SubworkflowNode[] {
  return steps
    .flatMap((node) => (isContainer(node) ? membersOf(node) : [node]))
    .filter((node) => node.kind === 'subworkflow')
}
