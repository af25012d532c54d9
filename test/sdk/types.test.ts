import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { makeTempDir, ROOT, removeDir } from '../support/files.ts'

const TYPES = join(ROOT, 'test/sdk/types')

function compile(project) {
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc')
  const { status, stdout } = spawnSync(process.execPath, [tsc, '-p', project], { encoding: 'utf8' })
  return { status, stdout }
}

test('the examples compile, and every marked mistake in references.ts is caught', () => {
  expect(compile(TYPES)).toEqual({ status: 0, stdout: '' })
})

test('a chain of 200 steps stays typed, and a typo at its end is named', () => {
  const folder = makeTempDir()
  onTestFinished(() => removeDir(folder))
  const steps = Array.from(
    { length: 200 },
    (_, index) => `.step('s${index + 1}', (_ctx, input) => input, { input: { n: '\${steps.s${index}.output.n}' } })`,
  )
  const source = `import { workflow } from 'stepward'
    workflow({ id: 'long' }).step('s0', () => ({ n: 0 }))${steps.join('\n')}
      .step('last', (_ctx, n) => n.toFixed(), { input: '\${steps.s200.output.n}' })
      .output('\${steps.s201.output}')`
  writeFileSync(join(folder, 'long.mts'), source)
  const compilerOptions = { typeRoots: [join(ROOT, 'node_modules/@types')] }
  const config = { extends: join(TYPES, 'tsconfig.json'), compilerOptions, include: ['long.mts'] }
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config))

  const { stdout } = compile(folder)
  expect(stdout.match(/error TS/g)).toHaveLength(1)
  expect(stdout).toContain('steps.s201.output: no earlier step is called s201')
})
