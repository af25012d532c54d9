/** The code that is deployed at an endpoint: asking what it is, and publishing it. */
import { Refusal } from '../../../common/errors.ts'
import { MAX_BATCH_BYTES } from '../../../common/limits.ts'
import type { Callback, DescribeMessage, EndpointManifest } from '../../../wire/push.ts'
import type { PublishedDefinition } from '../../../wire/runs.ts'
import { publishDefinitions, setServedBy } from '../../definitions/client.ts'
import type { Interest } from '../../dispatch/client.ts'
import { checkedDocument } from '../../http/inputs.ts'
import { checkShape } from '../../http/shape.ts'
import { sendMessage } from '../../outbound/send.ts'
import { withinCallLimit } from '../../platform/call-limit.ts'
import { mapInParallel } from '../../platform/parallel.ts'
import type { Platform } from '../../platform/ports.ts'
import type { EndpointAddress, EndpointSettings } from '../client.ts'
import { readAnswer } from './answers.ts'

/** Long enough for a cold start. */
export const DESCRIBE_MS = 20_000
const MAX_QUESTIONS = 5

export interface Deployment extends Omit<EndpointManifest, 'definitions'> {
  /** In the order of the manifest's documents. */
  definitions: { id: string; version: number }[]
  noticedAt: number
}

/** Throws a 400 that names the cause. With `callback`, the handler must also reach the engine. */
export async function askManifest(
  platform: Platform,
  { url, binding, secret }: EndpointSettings,
  callback?: Callback,
): Promise<EndpointManifest> {
  const delivery = await sendMessage(platform, {
    target: { url, binding },
    secret,
    id: `msg_${platform.randomHex(12)}`,
    body: JSON.stringify({ type: 'endpoint.describe', callback } satisfies DescribeMessage),
    timeoutMs: DESCRIBE_MS,
    maxAnswerBytes: MAX_BATCH_BYTES,
  })
  const outcome = readAnswer(delivery)
  if ('failure' in outcome) {
    throw new Refusal('bad_request', `The endpoint ${outcome.failure}.`, { field: url ? 'url' : 'binding' })
  }
  return withContext("The endpoint's account of its code is not valid", async () =>
    checkShape('EndpointManifest', outcome.answer),
  )
}

/** While a host has old and new instances, a question may well reach one that lacks the code that a call met. */
export async function findManifest(
  platform: Platform,
  settings: EndpointSettings,
  digest: string | undefined,
): Promise<EndpointManifest> {
  for (let asked = 1; ; asked++) {
    const manifest = await askManifest(platform, settings)
    if ((digest ?? manifest.digest) === manifest.digest || asked === MAX_QUESTIONS) return manifest
  }
}

/** Stores the manifest's definitions, and makes them the ones that starts take. */
export async function publishManifest(
  own: Platform,
  address: EndpointAddress,
  { definitions: documents, digest, pools, concurrency, max_duration_ms }: EndpointManifest,
  before: Deployment | undefined,
): Promise<{ deployment: Deployment; published: PublishedDefinition[] }> {
  const platform = withinCallLimit(own)
  const { project, name } = address
  const published = await withContext("The endpoint's workflows cannot be published", async () => {
    const stored = await publishDefinitions(platform, project, documents.map(checkedDocument))
    await mapInParallel([...newestVersions(stored)], ([id, version]) =>
      setServedBy(platform, project, id, { endpoint: name, version }),
    )
    return stored.map(({ current: _, ...definition }) => definition)
  })
  const definitions = published.map(({ id, version }) => ({ id, version }))
  const newest = newestVersions(definitions)
  await stopServing(platform, address, before?.definitions.filter(({ id }) => !newest.has(id)) ?? [])
  const noticedAt = before?.digest === digest ? before.noticedAt : platform.now()
  return { deployment: { digest, pools, concurrency, max_duration_ms, definitions, noticedAt }, published }
}

export async function stopServing(
  platform: Platform,
  { project, name }: EndpointAddress,
  definitions: Deployment['definitions'],
): Promise<void> {
  await mapInParallel(definitions, ({ id }) => setServedBy(platform, project, id, { endpoint: name }))
}

/** Runs and Queues remember what a worker could not serve, so each deploy is another worker to them. */
export const workerIdOf = (name: string, { digest }: Deployment): string => `${name}@${digest.slice(0, 8)}`

export function interestOf(name: string, deployment: Deployment): Interest {
  const newest = newestVersions(deployment.definitions)
  const workerId = workerIdOf(name, deployment)
  return { workerId, pools: deployment.pools, definitions: [...newest.keys()], newest: Object.fromEntries(newest) }
}

function newestVersions(definitions: Deployment['definitions']): Map<string, number> {
  const newest = new Map<string, number>()
  for (const { id, version } of definitions) newest.set(id, Math.max(version, newest.get(id) ?? 0))
  return newest
}

async function withContext<Result>(context: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work()
  } catch (error) {
    if (!(error instanceof Refusal) || error.body.error === 'unavailable') throw error
    throw new Refusal(error.body.error, `${context}: ${error.message}`)
  }
}
