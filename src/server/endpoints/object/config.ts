/** What an Endpoint stores about its handler, and what is made of that: messages to it, and the view of it. */
import { timestamp } from '../../../common/time.ts'
import { type Callback, type Endpoint, MAX_CALL_MS, type StepsMessage } from '../../../wire/push.ts'
import { publicUrlOf } from '../../approvals/public-url.ts'
import type { OutboundMessage } from '../../outbound/send.ts'
import { withoutQuery } from '../../outbound/target.ts'
import type { Platform } from '../../platform/ports.ts'
import type { EndpointAddress, EndpointSettings } from '../client.ts'
import { type CallClaims, signCallToken } from '../token.ts'
import { type Call, CLAIM_WITHIN_MS } from './calls.ts'
import { type Deployment, workerIdOf } from './deployment.ts'
import type { Failure } from './health.ts'

const DEFAULT_MAX_CONCURRENCY = 50
/** Room for a host's error page, so that it can be told from other answers. */
const MAX_ANSWER_BYTES = 256 * 1024

export interface Config {
  settings: EndpointSettings
  /** Signs the tokens of calls. */
  key: string
  deployment: Deployment
  /** The one before, which some of the host's instances still have during a gradual deploy. */
  previous?: Deployment
  /** It is deleted, and stays only until its calls have ended. */
  removed?: boolean
}

export const maxConcurrencyOf = ({ settings }: Config): number => settings.max_concurrency ?? DEFAULT_MAX_CONCURRENCY

export function callbackOf(
  platform: Platform,
  { settings, key }: Pick<Config, 'settings' | 'key'>,
  claims: CallClaims,
): Callback {
  return { engine_url: publicUrlOf(platform) ?? settings.origin, token: signCallToken(key, claims) }
}

export function stepsMessage(
  platform: Platform,
  { project, name }: EndpointAddress,
  config: Config,
  { id, startedAt, name: { runId, definitionId } }: Call,
): OutboundMessage {
  const { settings, deployment, previous } = config
  // A body that begins late in a call may itself take as long as a call.
  const timeoutMs = CLAIM_WITHIN_MS + 2 * deployment.max_duration_ms
  const workerId = workerIdOf(name, deployment)
  // The margin lets a result wait out an outage of the engine.
  const expiresAt = startedAt + timeoutMs + MAX_CALL_MS
  const versions = (previous ? [previous, deployment] : [deployment]).map(({ digest, definitions }) => [
    digest,
    definitions.filter((definition) => definition.id === definitionId).map(({ version }) => version),
  ])
  const message: StepsMessage = {
    type: 'steps.ready',
    callback: callbackOf(platform, config, { project, endpoint: name, callId: id, runId, workerId, expiresAt }),
    run_id: runId,
    definition_id: definitionId,
    versions: Object.fromEntries(versions),
  }
  const { url, binding, secret } = settings
  const body = JSON.stringify(message)
  return { target: { url, binding }, secret, id, body, timeoutMs, maxAnswerBytes: MAX_ANSWER_BYTES }
}

export function viewOf(
  address: EndpointAddress,
  config: Config,
  calls: number,
  failure: Failure | undefined,
): Endpoint {
  const { settings, deployment } = config
  return {
    ...address,
    url: settings.url && withoutQuery(settings.url),
    binding: settings.binding,
    max_concurrency: maxConcurrencyOf(config),
    status: failure ? 'failing' : 'ok',
    failure: failure && {
      message: failure.message,
      since: timestamp(failure.since),
      retry_at: timestamp(failure.retryAt),
    },
    calls_in_flight: calls,
    definitions: deployment.definitions,
    pools: deployment.pools,
    max_duration_ms: deployment.max_duration_ms,
    deploy_noticed_at: timestamp(deployment.noticedAt),
  }
}
