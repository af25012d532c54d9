import { replayTables, snapshotTables } from '../../src/common/records.ts'
import { Plan } from '../../src/definition/plan.ts'
import { validateDocument } from '../../src/definition/validate.ts'
import { createRun, emptyRun, nextDeadline, transition, viewEntry, viewRun, viewSteps } from '../../src/engine/index.ts'
import { bodyOf } from './nodes.ts'

export const START_MS = Date.UTC(2027, 0)

const copy = (value) => JSON.parse(JSON.stringify(value))
const put = (value) => ({ v: copy(value) })
const values = { parsedBytes: 0, put, get: (ref) => ref.v, replace: (_, value) => put(value), discard() {} }

/** One run in the engine alone, with no storage and no other object. Time moves only by `tick` and `skip`. */
export function begin(definition, input = undefined) {
  const { body } = validateDocument(copy({ id: 'flow', body: bodyOf(definition) }))
  const commits = []
  const effects = []
  let [now, drawn] = [START_MS, 0]
  const randomHex = (bytes) => (++drawn).toString(16).padStart(2 * bytes, '0')
  const start = {
    id: `run_${randomHex(16)}`,
    project: 'default',
    definitionId: 'flow',
    version: 1,
    correlation: {},
    pins: {},
    shard: 0,
  }
  let run = createRun({ ...start, body, input }, new Plan(body), values, { now, randomHex })

  function apply(command, storedBytes = 0) {
    const env = {
      now,
      commit: commits.length + 1,
      storedBytes,
      undelivered: 0,
      randomHex,
      journalOf: (commit) => commits[commit - 1],
    }
    const result = transition(run, command, env)
    commits.push(result.journal)
    effects.push(...result.effects)
    return result.reply
  }

  const report = ({ lease_id }, type, fields = {}) =>
    apply({ type: 'exchange', items: [{ lease_id, type, ...fields }] }).answers[0]
  const claim = (max = 100, terms = {}) =>
    apply({ type: 'exchange', want: { terms: { worker_id: 'w', ...terms }, max, maxBytes: Infinity } }).leases

  apply({ type: 'begin' })
  return {
    get run() {
      return run
    },
    effects,
    apply,
    claim,
    report,
    lease: (terms = {}) => claim(1, terms)[0],
    complete: (lease, output = undefined, fields = {}) => report(lease, 'complete', { output, ...fields }),
    fail: (lease, errorClass = 'fatal', fields = {}) =>
      report(lease, 'fail', { error: { class: errorClass, message: 'boom', ...fields } }),
    /** Completes every attempt that comes, and lists their step keys. An output that is an `Error` fails its attempt. */
    serve(outputOf = ({ input }) => input) {
      const served = []
      for (let [lease] = claim(1); lease; [lease] = claim(1)) {
        served.push(lease.step_key)
        const output = outputOf(lease)
        if (output instanceof Error) report(lease, 'fail', { error: { class: 'fatal', message: output.message } })
        else report(lease, 'complete', { output })
      }
      return served
    },
    signal: (fields = {}) =>
      apply({ type: 'signal', signal: { id: randomHex(4), event: 'go', payload: null, ...fields } }),
    /** Moves the clock, and wakes the run at each deadline on the way. */
    tick(ms) {
      const endMs = now + ms
      do {
        now = Math.min(Math.max(nextDeadline(run), now + 1), endMs)
        apply({ type: 'tick' })
      } while (now < endMs)
    },
    /** Moves the clock while the engine is down. */
    skip(ms) {
      now += ms
    },
    /** Puts the run through JSON, as a wake from storage does. */
    reload() {
      const patch = copy(snapshotTables(run.tables))
      run = emptyRun(copy(run.spec), copy(run.head), run.plan, values)
      replayTables(run.tables, patch)
    },
    dueInMs: () => nextDeadline(run) - now,
    view: () => viewRun(run),
    steps: () => viewSteps(run),
    journal: () => commits.flat().map((entry, seq) => viewEntry(run, entry, seq, now)),
  }
}
