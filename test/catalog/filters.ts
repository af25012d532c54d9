const equals = (own) => (run, value) => own(run) === value
const isAmong = (own) => (run, values) => [values].flat().includes(own(run))
const TESTS = {
  order: () => true,
  status: isAmong((run) => run.status),
  definitions: isAmong((run) => run.definition_id),
  waiting_on: isAmong((run) => run.waiting_on?.reason),
  version: equals((run) => run.definition_version),
  root_only: equals((run) => run.depth === 0),
  run_id_prefix: (run, prefix) => run.run_id.startsWith(prefix),
  tags: (run, tags) => Object.entries(tags).every(([name, value]) => run.tags?.[name] === value),
  created_after: (run, time) => run.created_at > time,
  created_before: (run, time) => run.created_at < time,
  ended_after: (run, time) => run.ended_at > time,
  ended_before: (run, time) => run.ended_at < time,
}

/** What a filter means, said as plainly as can be. */
export const matches = (run, filter) =>
  Object.entries(filter).every(
    ([name, value]) =>
      value === undefined || (TESTS[name]?.(run, value) ?? value === (run[name] ?? run.correlation[name])),
  )
