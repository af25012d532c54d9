import { expect, test } from 'vitest'
import { RenderError } from '../../src/common/errors.ts'
import { renderName, renderNumber } from '../../src/definition/rendered-fields.ts'
import { refusalOfBody, sleep, task, wait } from './nodes.ts'

const LONGEST = 315_360_000_000
const bodyWith = {
  ms: (ms) => ({ steps: [sleep('a', ms)] }),
  timeout_ms: (timeout_ms) => ({ steps: [wait({ timeout_ms })] }),
  'rate.max': (max) => ({ steps: [task('a', { rate: { key: 'k', max, per_ms: 1 } })] }),
  'limits.concurrency.max': (max) => ({ steps: [], limits: { concurrency: { max } } }),
  'limits.max_cost_usd': (max_cost_usd) => ({ steps: [], limits: { max_cost_usd } }),
  pool: (pool) => ({ steps: [task('a', { pool })] }),
  definition: (definition) => ({ steps: [{ id: 'a', kind: 'subworkflow', definition }] }),
}

test.each([
  ['ms', renderNumber, [0, LONGEST], [-1, 0.5, LONGEST + 1, '5']],
  ['timeout_ms', renderNumber, [1, LONGEST], [0, LONGEST + 1]],
  ['rate.max', renderNumber, [1, 100_000], [0, 100_001]],
  ['limits.concurrency.max', renderNumber, [1, 2 ** 53 - 1], [0, 1.5, 2 ** 53]],
  ['limits.max_cost_usd', renderNumber, [0.001, 1e9], [0, -1, '1']],
  ['pool', renderName, ['_', 'gpu.eu:1-a', 'a'.repeat(128)], ['', '-a', 'a/b', 'a'.repeat(129), 5]],
  ['definition', renderName, ['shop.order'], ['a b', 'a\n']],
])('%s has the same bounds, written or rendered', (field, renderField, good, bad) => {
  const rendered = (input) => renderField(field, '${input}', () => ({ input }))
  expect(refusalOfBody(bodyWith[field]('${input}'))).toBeUndefined()
  for (const value of good) {
    expect(refusalOfBody(bodyWith[field](value))).toBeUndefined()
    expect(rendered(value)).toBe(value)
  }
  for (const value of [...bad, null, true, [good[0]]]) {
    expect(refusalOfBody(bodyWith[field](value))?.field).toContain(field)
    expect(() => rendered(value)).toThrow(RenderError)
  }
})

test('a written value needs no scope', () => {
  const scope = () => expect.unreachable()
  expect([renderNumber('ms', 5, scope), renderName('pool', 'gpu', scope)]).toEqual([5, 'gpu'])
})

test('a missing path takes its fallback, or is named', () => {
  const scope = () => ({ input: {} })
  expect(renderNumber('ms', '${input.ms ?? 7}', scope)).toBe(7)
  expect(() => renderNumber('ms', '${input.ms}', scope)).toThrow(/^ms: \$\{input.ms} must be .*, but is null$/)
})
