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

const compileNested = (depth: number, innermost: string, after = '') =>
  compileSample(`import { workflow } from 'stepward'
    workflow({ id: 'deep' }).step('s0', () => ({ n: 0 }))${levels(depth, innermost)}${after}`)

test('an output stays typed through the deepest nesting that the engine allows', () => {
  const after = ".step('last', (_ctx, out) => out[0]?.[0]?.[0]?.[0]?.[0]?.n.toFixed(), { input: '${steps.c0.output}' })"
  expect(compileNested(15, '', after)).toBe('')
})

test.each([
  ['steps.s0.output.m', 'no such field'],
  ['steps.s99.output.n', 'no step called s99 can be read here'],
])('%s inside five containers gets one short message', (path, problem) => {
  const complaints = compileNested(5, `.sleep('z', { ms: '\${${path}}' })`)
  expect(complaints.match(/error TS/g)).toHaveLength(1)
  expect(complaints).toContain(`${path}: ${problem}`)
  expect(complaints.length).toBeLessThan(600)
})
