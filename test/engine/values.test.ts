import { expect, test } from 'vitest'
import { begin } from './core.ts'
import { CONTINUE, loop, task, when } from './nodes.ts'

const mismatch = when('input.risk', 'gt', 80)

test.each([
  { name: 'when', steps: [task('a', { when: mismatch })] },
  { name: 'until', steps: [loop('l', task('a'), { until: mismatch })] },
  { name: 'end_when', steps: [task('a', { end_when: mismatch }), task('b')] },
])('a $name that compares unlike values fails the run and names the path', ({ steps }) => {
  const core = begin(steps, { risk: 'high' })
  core.serve()
  expect(core.view()).toMatchObject({ error_code: 'invalid_input', error: expect.stringContaining('input.risk') })
})

test.each([
  { until: when('iter.index', 'eq', 2), exhausted: false },
  { until: when('iter.index', 'eq', 3), exhausted: true },
  { until: undefined, exhausted: false },
])('a loop of three with until $until has exhausted: $exhausted', ({ until, exhausted }) => {
  const core = begin({ steps: [loop('l', task('a'), { until })], output: '${steps.l.exhausted}' })
  core.serve()
  expect(core.view().output).toBe(exhausted)
})

test("an error's details are read by their path, and do not travel with the whole error", () => {
  const core = begin({ steps: [task('a', CONTINUE)], output: ['${steps.a.error.details.code}', '${steps.a.error}'] })
  core.fail(core.lease(), 'fatal', { details: { code: 'declined' } })
  expect(core.view().output).toEqual(['declined', { class: 'fatal', message: 'boom' }])
})

test('no input counts as an empty object', () => {
  expect(begin([task('a')]).lease().input).toEqual({})
})
