import { expect, test } from 'vitest'
import { compile, compileSample, TYPES_CONFIG } from './compile.ts'

test('the examples compile, and every marked mistake in types/ is caught', () => {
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

/** Ten steps, each reading the one before, and then a container with the next level. */
function levels(depth: number, innermost: string, level = 0): string {
  const steps = Array.from({ length: 10 }, (_, index) => {
    const n = level * 10 + index
    return `.step('s${n + 1}', (_ctx, input) => input, { input: { n: '\${steps.s${n}.output.n}' } })`
  }).join('\n')
  if (level === depth) return steps + innermost
  const build = `(b) => b${levels(depth, innermost, level + 1)}`
  const containers = [
    `.loop('c${level}', { maxIterations: 2 }, ${build})`,
    `.foreach('c${level}', { over: 'input' }, ${build})`,
    `.sequence('c${level}', ${build})`,
  ]
  return steps + containers[level % containers.length]
}

test.each([
  [15, ".sleep('z', { ms: '${steps.s0.output.m}' })", 'steps.s0.output.m: no such field'],
  [5, ".sleep('z', { ms: '${steps.s99.output.n}' })", 'steps.s99.output.n: no step called s99 can be read here'],
])('steps inside %i containers stay typed, and a mistake there gets one short message', (depth, mistake, problem) => {
  const complaints = compileSample(`import { workflow } from 'stepward'
    workflow({ id: 'deep' }).step('s0', () => ({ n: 0 }))${levels(depth, `${mistake}.output('\${steps.s1.output}')`)}
      .step('last', (_ctx, out) => out${'?.[0]'.repeat(Math.ceil((depth - 1) / 3))}?.n.toFixed(), { input: '\${steps.c0.output}' })`)
  expect(complaints.match(/error TS/g)).toHaveLength(1)
  expect(complaints).toContain(problem)
  expect(complaints.length).toBeLessThan(1_000)
})
