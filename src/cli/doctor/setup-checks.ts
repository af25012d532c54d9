/** The checks of how the Worker is set up. They start no run. */
import { setTimeout } from 'node:timers/promises'
import type { Client } from '../../sdk/client/client.ts'
import { ApiError, messageOf } from '../../sdk/errors.ts'
import { SWEEP_NOTED_EVERY_MS } from '../../wire/deployment.ts'
import { idOfKey } from '../../wire/key-format.ts'
import type { DeploymentStatus } from '../../wire/operations.ts'
import { releaseOf } from '../release.ts'
import { elapsed } from '../views/format.ts'
import { type Checkup, clientFor } from './checkup.ts'
import { type Finding, failed, ok, SEE_LOGS } from './findings.ts'

export const SHORTEST_KEY = 32

/** Cloudflare takes up to 15 minutes to begin a new Cron Trigger. */
const CRON_BEGINS_WITHIN_MS = 17 * 60_000
const SWEEP_MISSED_AFTER_MS = 2 * SWEEP_NOTED_EVERY_MS
const KV_TRIES = 4
const KV_PAUSE_MS = 1_000

const PUT_KEY = 'npx wrangler secret put STEPWARD_ADMIN_KEY'
const ADD_CRON =
  'Put triggers.crons = ["* * * * *"] in the wrangler config, pass on the scheduled handler of the engine, and deploy. A new trigger takes up to 15 minutes to begin.'

const callsOf = (client: Client) => client['~internals'].connection

/** Resolves to the engine's refusal, or to nothing if the call went through. */
export async function refusalOf(call: Promise<unknown>): Promise<ApiError | undefined> {
  try {
    await call
    return undefined
  } catch (error) {
    if (error instanceof ApiError && error.status < 500) return error
    throw error
  }
}

export async function checkEngine(url: string, signal: AbortSignal): Promise<Finding> {
  const stranger = clientFor(url, 'none')
  const checkUrl =
    "Check the URL, that the Worker is deployed, and that nothing such as Cloudflare Access or the Worker's own routes stands in front of the engine. A new address can take some minutes to work."
  try {
    const health = await callsOf(stranger).call('health', { signal })
    if (health.ok !== true) return failed(`What answers at ${url} is not a Stepward engine.`, checkUrl)
    if ((await refusalOf(stranger.deployment({ signal })))?.code === 'not_found')
      return failed(`The engine at ${url} is older than this command.`, 'Run stepward deploy.')
    return ok(`It answers at ${url}.`)
  } catch (error) {
    const message = messageOf(error)
    if (/STEPWARD_|\[exports\]/.test(message)) return failed(message, 'Correct the wrangler config, and deploy again.')
    return failed(message, / object is /.test(message) ? SEE_LOGS : checkUrl)
  }
}

/** What can be told about the keys without one. */
export async function checkWrongKey(url: string, signal: AbortSignal): Promise<Finding | undefined> {
  const refusal = await refusalOf(clientFor(url, 'none').deployment({ signal }))
  if (refusal?.code !== 'unauthorized')
    return failed('A wrong key is let in.', 'Remove whatever adds a key to requests on their way to the engine.')
  return /no admin key/.test(refusal.message) ? failed('The Worker has no admin key.', `Run ${PUT_KEY}`) : undefined
}

export async function checkKeys(checkup: Checkup): Promise<Finding> {
  const { admin, adminKey, signal } = checkup
  const advice = `Set STEPWARD_KEY to the deployment's admin key. If it is lost, set a new one: ${PUT_KEY}`
  if (idOfKey(adminKey)) return failed('This is a scoped key, which cannot work in a project of its own.', advice)
  if (await refusalOf(admin.deployment({ signal }))) return failed('The engine does not know this key.', advice)
  await checkup.makeKey(Date.parse((await admin.deployment({ signal })).now))
  await checkup.client.deployment({ signal })
  if (adminKey.length >= SHORTEST_KEY) return ok('The admin key and a new scoped key work, and a wrong one is refused.')
  const fix = `Set one of ${SHORTEST_KEY} random characters or more: ${PUT_KEY}`
  return { status: 'warning', message: `The admin key has only ${adminKey.length} characters.`, fix }
}

export function describePlace({ location, jurisdiction }: DeploymentStatus): Finding {
  const near = location ? `in the location ${location}` : 'near their first caller'
  return ok(`Objects are made ${near}, in ${jurisdiction ? `the jurisdiction ${jurisdiction}` : 'no jurisdiction'}.`)
}

export async function checkKv({ admin, signal }: Checkup): Promise<Finding> {
  for (let tries = 1; ; tries++) {
    const { read_back, error } = await callsOf(admin).call('checkKv', { body: {} })
    if (read_back) return ok('A value was written, read and deleted.')
    if (error?.includes('no KV binding')) {
      const binding = 'kv_namespaces = [{ binding = "DEFINITIONS" }]'
      return failed(
        `KV is missing: ${error}.`,
        `Put ${binding} in the wrangler config and in each of its [env] sections, and deploy.`,
      )
    }
    if (error || tries === KV_TRIES) {
      const fix =
        'Check that the namespace bound as DEFINITIONS exists and, on the free plan, that its 1,000 writes a day are not spent. KV can also lag for a minute. The sweep begins only once a write has succeeded.'
      return failed(error ? `KV failed: ${error}` : 'What was written to KV could not be read.', fix)
    }
    await setTimeout(KV_PAUSE_MS, undefined, { signal })
  }
}

/** `lacksTrigger`: the config that was just deployed has none, so there is nothing to wait for. */
export function checkCron({ now, first_request_at, last_sweep }: DeploymentStatus, lacksTrigger?: boolean): Finding {
  const ageMs = (time: string): number => Date.parse(now) - Date.parse(time)
  if (!last_sweep) {
    if (lacksTrigger) return failed('The Worker has no Cron Trigger, so nothing repairs or erases runs.', ADD_CRON)
    if (ageMs(first_request_at) > CRON_BEGINS_WITHIN_MS)
      return failed(
        `It has not fired in the ${elapsed(first_request_at, now)} since the first request with a key.`,
        ADD_CRON,
      )
    return {
      status: 'pending',
      message: 'It has not fired yet, which may take 15 minutes. Run stepward doctor again then.',
    }
  }
  const ago = elapsed(last_sweep.at, now)
  if (ageMs(last_sweep.at) > SWEEP_MISSED_AFTER_MS) return failed(`It last fired about ${ago} ago.`, ADD_CRON)
  if (!last_sweep.error) return ok(`It ran the sweep within the last ${ago}.`)
  const fix = last_sweep.error.includes('STEPWARD_') ? 'Correct that variable, and deploy again.' : SEE_LOGS
  return failed(`It fires, but the sweep fails: ${last_sweep.error}`, fix)
}

/** Nothing for the engine alone. */
export async function checkRelease({ admin }: Checkup): Promise<Finding | undefined> {
  const release = await releaseOf(admin)
  if (!release) return undefined
  const { definitions, problems } = release
  if (problems.length === 0)
    return ok(`The Worker's workflows are published: ${definitions.map(({ id }) => id).join(', ') || 'none'}.`)
  return {
    status: 'warning',
    message: problems.join(' '),
    fix: 'Correct what createEngine is given, and deploy again.',
  }
}
