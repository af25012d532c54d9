import { runInNewContext } from 'node:vm'
import { build } from 'esbuild'
import { expect, test } from 'vitest'
import { precompileValidators } from '../../src/definition/precompile.js'
import * as compiled from '../../src/definition/validators.ts'
import { everyField } from './every-field.ts'

test('the generated validators match the compiled ones, where code cannot be compiled', async () => {
  const { outputFiles } = await build({
    entryPoints: ['src/definition/validators.ts'],
    plugins: [precompileValidators],
    bundle: true,
    globalName: 'generated',
    write: false,
  })
  const generated = runInNewContext(
    `${outputFiles[0].text}; generated`,
    {},
    { contextCodeGeneration: { strings: false } },
  )
  expect(Object.keys(generated).sort()).toEqual(Object.keys(compiled).sort())
  const verdict = (validate, value) => [
    validate(value),
    validate.errors?.[0].keyword,
    validate.errors?.[0].instancePath,
  ]
  for (const [name, validate] of Object.entries(compiled)) {
    for (const value of [everyField, everyField.body, { any: [] }, { steps: [{ id: 'a', kind: 'sleep', ms: -1 }] }]) {
      expect(verdict(generated[name], value)).toEqual(verdict(validate, value))
    }
  }
})
