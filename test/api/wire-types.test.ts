import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import { expect, onTestFinished, test } from 'vitest'
import answers from '../../schemas/answers.schema.json' with { type: 'json' }
import { GENERATED, generateWireTypes } from '../../scripts/wire-types.js'
import { STATUS_OF_ERROR } from '../../src/common/errors.ts'
import { compile } from '../sdk/compile.ts'
import { makeTempDir, ROOT, removeDir } from '../support/files.ts'

test('src/wire/generated.ts is up to date; `npm run generate` makes it so', async () => {
  expect(readFileSync(GENERATED, 'utf8')).toBe(await generateWireTypes())
})

test('the error codes, whose type is not generated, are those of the schema', () => {
  expect(answers.$defs.Error.properties.error.enum).toEqual(Object.keys(STATUS_OF_ERROR))
})

test("the client's bundle holds no schema", async () => {
  const options = { absWorkingDir: ROOT, bundle: true, write: false, metafile: true }
  const { metafile } = await build({ ...options, entryPoints: ['src/sdk/client/client.ts'] })
  const inputs = Object.keys(metafile.inputs)
  expect(inputs).toContain('src/wire/routes.ts')
  expect(inputs.filter((path) => /^schemas\/(requests|answers)/.test(path))).toEqual([])
})

/** The files that do not compile, in a copy of the source where `file` has been edited. */
function brokenBy(file, from, to) {
  const folder = makeTempDir()
  onTestFinished(() => removeDir(folder))
  for (const name of ['src', 'schemas', 'package.json', 'tsconfig.json', 'tsconfig.base.json']) {
    cpSync(join(ROOT, name), join(folder, name), { recursive: true })
  }
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'))
  const path = join(folder, 'src/wire', file)
  const text = readFileSync(path, 'utf8')
  expect(text).toMatch(from)
  writeFileSync(path, text.replace(from, to))
  return [...compile(folder).matchAll(/src\/(\S+?)\(\d+,\d+\): error/g)].map(([, name]) => name)
}

test.each([
  {
    change: 'a renamed optional field of a body',
    edit: ['generated.ts', /(type SignalRequest = [^}]*)payload/, '$1data'],
    breaks: ['server/events/routes.ts', 'sdk/client/events.ts'],
  },
  {
    change: 'a renamed field of a query',
    edit: ['generated.ts', /(type VersionQuery = [^}]*)version/, '$1number'],
    breaks: ['server/definitions/routes.ts', 'sdk/client/definitions.ts'],
  },
  {
    change: 'another path parameter',
    edit: ['routes.ts', '/subjects/:user_id', '/subjects/:name'],
    breaks: ['server/erasure/routes.ts', 'sdk/client/runs.ts'],
  },
  {
    change: 'another answer',
    edit: ['routes.ts', "answer: 'SweepReport'", "answer: 'Done'"],
    breaks: ['server/sweep/routes.ts', 'sdk/client/client.ts'],
  },
  {
    change: 'a route with no handler',
    edit: ['routes.ts', '  health: {', "  ping: { method: 'GET', path: '/ping', answer: 'Done' },\n$&"],
    breaks: ['server/routes.ts'],
  },
])('the compiler catches $change', ({ edit, breaks }) => {
  expect(brokenBy(...edit)).toEqual(expect.arrayContaining(breaks))
})
