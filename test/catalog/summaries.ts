export const START_MS = Date.UTC(2027, 0)

export const runId = (n: number) => `run_${n.toString(16).padStart(32, '0')}`

interface Options {
  project?: string
  definition?: string
  status?: string
  root?: number
  user?: string
  session?: string
  labels?: object
  createdAt?: number
  endedAt?: number
  retryOf?: string
  erases?: boolean
  dueAt?: number | null
  /** Any other fields of the run. */
  fields?: object
}

/** What run `n` would file. It began `n` ms after the start of a day earlier, unless `createdAt` says otherwise. */
export function summaryOf(n: number, options: Options = {}) {
  const { project = 'default', definition = 'flow', status = 'running', root = n, user, session } = options
  const { createdAt = START_MS - 86_400_000 + n, endedAt = createdAt + 1, retryOf, erases, dueAt = null } = options
  const ended = status !== 'running'
  const run = {
    run_id: runId(n),
    project,
    definition_id: definition,
    definition_version: 1,
    status,
    cursor: { index: 0, construct: 'task' },
    correlation: { user_id: user, session_id: session, ...options.labels, project, run_id: runId(n) },
    root_run_id: runId(root),
    depth: root === n ? 0 : 1,
    created_at: new Date(createdAt).toISOString(),
    ended_at: ended ? new Date(endedAt).toISOString() : undefined,
    retry_of: retryOf,
    cost_usd: 0,
    ...options.fields,
  }
  return { run, revision: erases ? 3 : 1 + Number(ended), dueAt, exact: true, erases }
}
