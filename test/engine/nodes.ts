/** Short ways to write definitions and reports in tests. */
export const SECOND = 1_000
export const MINUTE = 60 * SECOND
export const HOUR = 60 * MINUTE
export const DAY = 24 * HOUR
export const LEASE_MS = 30 * SECOND
export const MIB = 1024 * 1024

export const task = (id, fields = {}) => ({ id, kind: 'task', ...fields })
export const sleep = (id, ms, fields = {}) => ({ id, kind: 'sleep', ms, ...fields })
export const sleepUntil = (id, at, fields = {}) => ({ id, kind: 'sleep_until', at, ...fields })
export const wait = (id, fields = {}) => ({
  id,
  kind: 'wait_event',
  event: 'go',
  key: 'k',
  timeout_ms: HOUR,
  ...fields,
})
export const parallel = (id, branches, fields = {}) => ({ id, kind: 'parallel', branches, ...fields })
export const foreach = (id, body, fields = {}) => ({ id, kind: 'foreach', over: 'input', body, ...fields })
export const loop = (id, body, fields = {}) => ({ id, kind: 'loop', body, max_iterations: 3, ...fields })
export const child = (id, definition, fields = {}) => ({ id, kind: 'subworkflow', definition, ...fields })
export const when = (path, op, value = undefined) => ({ path, op, value })

export const CONTINUE = { on_error: 'continue' }
export const ONCE = { effect: 'at_most_once' }
export const tries = (max_attempts, policy = {}) => ({ retry: { max_attempts, ...policy } })

/** A definition's body, from a body or from its steps alone. */
export const bodyOf = (definition) => (Array.isArray(definition) ? { steps: definition } : definition)
export const range = (length) => Array.from({ length }, (_, index) => index)
export const keysOf = (items) => items.map(({ step_key }) => step_key)

/** Mostly three-byte characters, whose JSON is exactly `bytes` long. */
export const textOfBytes = (bytes) => '€'.repeat(Math.floor((bytes - 2) / 3)) + 'x'.repeat((bytes - 2) % 3)

export const sequence = (id, steps, fields = {}) => ({ id, kind: 'sequence', steps, ...fields })
export const choose = (id, branches, fields = {}) => ({ id, kind: 'switch', branches, ...fields })
export const fail = (id, message, fields = {}) => ({ id, kind: 'fail', message, ...fields })
/** A task whose compensation is `undo_<id>`. */
export const undoable = (id, fields = {}) =>
  task(id, { compensate: { id: `undo_${id}`, input: `\${steps.${id}.output}` }, ...fields })
