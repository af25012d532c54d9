import { copyJson, isPlainObject, snapshot } from './copies.ts'
import { AgentError, quote } from './errors.ts'

export interface BranchIdentity {
  /** The same for an agent and all its forks. */
  readonly agentId: string
  readonly branchId: string
  readonly versionId: string
  /** On a fork: the branch and the checkpoint that it was taken from. */
  readonly parentBranchId?: string
  readonly parentCheckpointId?: string
}

/** A frozen copy of the host's data, tied to the branch that took it. */
export interface Checkpoint<Data = unknown> {
  readonly id: string
  readonly source: BranchIdentity
  readonly data: Data
}

const REQUIRED_IDS = ['agentId', 'branchId', 'versionId'] as const

/** A UUID that is no secret. It is not from `crypto`, which a Cloudflare Worker may not use while its modules load. */
export function newId(): string {
  const digit = (least: number, count: number): string => (least + Math.floor(Math.random() * count)).toString(16)
  return 'xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx'.replace(/[xy]/g, (place) =>
    place === 'x' ? digit(0, 16) : digit(8, 4),
  )
}

export function newBranch(agentId: string, from?: Checkpoint): BranchIdentity {
  const parent = from && { parentBranchId: from.source.branchId, parentCheckpointId: from.id }
  return { agentId, branchId: newId(), versionId: newId(), ...parent }
}

export function copyBranch(branch: BranchIdentity): BranchIdentity {
  const missing = REQUIRED_IDS.find((field) => typeof branch?.[field] !== 'string')
  if (!missing) return Object.freeze(copyJson(branch, 'branch'))
  throw new AgentError('INVALID_ARGUMENT', `branch has no ${missing}. Pass the source of an exported checkpoint.`)
}

export function freezeCheckpoint<Data>(checkpoint: Checkpoint<Data>): Checkpoint<Data> {
  return snapshot(copyJson(checkpoint, 'checkpoint'), true)
}

/** A plain copy of a checkpoint that `branch` took. Any other branch's is refused. */
export function ownCheckpoint<Data>(branch: BranchIdentity, checkpoint: Checkpoint<Data>): Checkpoint<Data> {
  if (typeof checkpoint?.id !== 'string' || !isPlainObject(checkpoint.source)) {
    throw new AgentError(
      'INVALID_ARGUMENT',
      'Expected what checkpoint or exportCheckpoint returned: { id, source, data }.',
    )
  }
  const { id, source, data } = checkpoint
  for (const field of Object.keys({ ...branch, ...source }) as (keyof BranchIdentity)[]) {
    if (source[field] === branch[field]) continue
    throw new AgentError(
      'BRANCH_MISMATCH',
      `The checkpoint's ${field} is ${quote(source[field])}, but this engine's is ${quote(branch[field])}. ` +
        'Use the engine that took it, or construct one with branch: record.source.',
    )
  }
  return copyJson({ id, source, data }, 'checkpoint')
}
