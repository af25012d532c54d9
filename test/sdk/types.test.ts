import { expect, test } from 'vitest'
import { compile, compileSample, TYPES_CONFIG } from './compile.ts'

test('the examples compile, and every marked mistake in references.ts is caught', () => {
  expect(compile(TYPES_CONFIG)).toBe('')
})

test('a chain of 200 steps stays typed, and a typo at its end is named', () => {
  const steps = Array.from(
    { length: 200 },
    (_, index) => `.step('s${index + 1}', (_ctx, input) => input, { input: { n: '\${steps.s${index}.output.n}' } })`,
  )
  const complaints = compileSample(`import { workflow } from 'stepward'
    workflow({ id: 'long' }).step('s0', () => ({ n: 0 }))${steps.join('\n')}
      .step('last', (_ctx, n) => n.toFixed(), { input: '\${steps.s200.output.n}' })
      .output('\${steps.s201.output}')`)
  expect(complaints.match(/error TS/g)).toHaveLength(1)
  expect(complaints).toContain('steps.s201.output: no earlier step is called s201')
})
