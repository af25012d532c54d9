/** One object holds what is known of the deployment as a whole. It is in no jurisdiction, so it holds no user's data. */
import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'

export interface SweepNote {
  at: number
  error?: string
}

export interface DeploymentState {
  /** When a request first reached an engine that keeps this record. */
  since?: number
  /** The jurisdiction in which data was first stored. It never changes. */
  jurisdiction?: string
  sweep?: SweepNote
}

export interface DeploymentCalls {
  read(): DeploymentState
  /** Sets `since`, and `jurisdiction` if one is given. What is set already stays. */
  record(found: { jurisdiction?: string }): DeploymentState
  noteSweep(outcome: { error?: string }): void
}

export const deploymentOf = (platform: Platform): Stub<DeploymentCalls> => stub(platform, 'Deployment', 'record')
