import { validateDocument } from '../../src/definition/validate.ts'
import { fireDeadlines, nextDeadline } from '../../src/engine/deadlines.ts'
import { grantLeases } from '../../src/engine/leases.ts'
import { Plan } from '../../src/engine/plan.ts'
import { answerOf, applyReported } from '../../src/engine/results.ts'
import { settle } from '../../src/engine/settle.ts'
import { beginRun, createRun } from '../../src/engine/start.ts'
import { viewEntry } from '../../src/engine/views/journal.ts'
import { viewRun } from '../../src/engine/views/run.ts'
import { advance } from '../../src/engine/walk.ts'
import { bodyOf } from './nodes.ts'

export const START_MS = Date.UTC(2027, 0)

const values = { parsedBytes: 0, put: (value) => ({ v: JSON.parse(JSON.stringify(value)) }), get: (ref) => ref.v }

/** One run in the pure core, with no storage and no other object. Time moves only by `tick`. */
export function begin(definition, input = undefined) {
  const { body } = validateDocument(JSON.parse(JSON.stringify({ id: 'flow', body: bodyOf(definition) })))
  const entries = []
  let [now, commit, drawn] = [START_MS, 0, 0]
  const randomHex = (bytes) => (++drawn).toString(16).padStart(2 * bytes, '0')
  const id = `run_${randomHex(16)}`
  const start = { id, project: 'default', definitionId: 'flow', version: 1, correlation: {}, pins: {}, shard: 0 }
  const run = createRun({ ...start, body, input }, { now, plan: new Plan(body), values, randomHex })

  function apply(command, storedBytes = 0) {
    const tx = { run, now, commit: ++commit, parsedBefore: 0, entries: [], spans: [], randomHex }
    if (commit > 1) fireDeadlines(tx)
    const result = command(tx)
    advance(tx)
    settle(tx, storedBytes, false)
    entries.push(...tx.entries)
    return result
  }

  function findLease({ token }) {
    const granted = entries.find((entry) => entry.token === token)
    if (!granted) return undefined
    const { step_key: key, attempt } = granted.payload
    const ended = entries.find((entry) => entry.ended?.place.key === key && entry.ended.attempt === attempt)?.ended
    return { key, attempt, ended }
  }

  const report = ({ lease_id }, type, fields = {}) =>
    answerOf(
      run,
      apply((tx) => applyReported(tx, { lease_id, type, ...fields }, findLease)),
    )

  const claim = (max = 100, terms = {}) =>
    apply((tx) => grantLeases(tx, { terms: { worker_id: 'w', ...terms }, max, maxBytes: Infinity })).leases

  apply((tx) => beginRun(tx, start))
  return {
    run,
    apply,
    claim,
    report,
    lease: (terms = {}) => claim(1, terms)[0],
    complete: (lease, output = undefined, fields = {}) => report(lease, 'complete', { output, ...fields }),
    fail: (lease, errorClass = 'fatal', fields = {}) =>
      report(lease, 'fail', { error: { class: errorClass, message: 'boom', ...fields } }),
    /** Completes every attempt that comes, and lists their step keys. */
    serve(outputOf = ({ input }) => input) {
      const served = []
      for (let [lease] = claim(1); lease; [lease] = claim(1)) {
        served.push(lease.step_key)
        report(lease, 'complete', { output: outputOf(lease) })
      }
      return served
    },
    tick(ms) {
      now += ms
      apply(() => {})
    },
    dueInMs: () => nextDeadline(run) - now,
    view: () => viewRun(run),
    journal: () => entries.map((entry, seq) => viewEntry(run, entry, seq, now)),
  }
}
