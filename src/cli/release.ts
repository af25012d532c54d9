/** What the engine's Worker holds of the user's code. */
import type { Client } from '../sdk/client/client.ts'
import { ApiError } from '../sdk/errors.ts'
import type { Release, ReleaseCheck, ReleaseCode } from '../wire/operations.ts'
import { print, warn } from './terminal.ts'

function unlessNotFound<Answer>(call: Promise<Answer>): Promise<Answer | undefined> {
  return call.catch((error) =>
    error instanceof ApiError && error.code === 'not_found' ? undefined : Promise.reject(error),
  )
}

/** Asking publishes it. There is none if the Worker holds no workflows. */
export const releaseOf = (client: Client): Promise<Release | undefined> =>
  unlessNotFound(client['~internals'].connection.call('getRelease', {}))

export const codeOf = (client: Client): Promise<ReleaseCode | undefined> =>
  unlessNotFound(client['~internals'].connection.call('getReleaseCode', {}))

/** There is no answer from an engine that is older than the route. */
export const checkCode = (client: Client, code: ReleaseCode): Promise<ReleaseCheck | undefined> =>
  unlessNotFound(client['~internals'].connection.call('checkRelease', { body: code }))

export function showRelease(verb: string, { project, definitions, hooks, schedules, problems }: Release): void {
  const parts = [
    ...definitions.map(({ id, version }) => `${id} v${version}`),
    ...hooks.map((name) => `hook ${name}`),
    ...schedules.map((id) => `schedule ${id}`),
  ]
  print(`${verb} ${parts.join(', ') || 'no workflows'}${project === 'default' ? '' : ` in the project ${project}`}`)
  problems.forEach(warn)
}
