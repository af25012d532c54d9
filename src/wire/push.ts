/** What the engine posts to an endpoint, and what the handler there answers. */
export type { Endpoint, EndpointManifest, EndpointRequest } from './generated.ts'

/** Cloudflare keeps an object awake for one outgoing call no longer than this. */
export const MAX_CALL_MS = 900_000

/** The way back to the engine. */
export interface Callback {
  engine_url: string
  token: string
}

/** Answered with an `EndpointManifest`. With `callback`, the handler first shows that it can reach the engine. */
export interface DescribeMessage {
  type: 'endpoint.describe'
  callback?: Callback
}

/** Answered with a `StepsAnswer` once every step that the handler took has been reported. */
export interface StepsMessage {
  type: 'steps.ready'
  callback: Callback
  run_id: string
  definition_id: string
  /** By the digest of a manifest, the stored version of each of its documents that has this definition's id. */
  versions: Record<string, number[]>
}

export type PushMessage = DescribeMessage | StepsMessage

/** A handler whose digest is not in `versions` takes no step. */
export interface StepsAnswer {
  digest: string
}

/** The body of any answer that is not a success. */
export interface HandlerRefusal {
  error: 'unauthorized' | 'bad_request' | 'misconfigured' | 'engine_unreachable'
  message: string
}
