import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { holdsOwnCode, readWranglerConfig } from '../../src/local/wrangler-config.ts'
import { makeTempDir, ROOT, removeDir } from '../support/files.ts'

const folder = makeTempDir()
afterAll(() => removeDir(folder))

const main = join(folder, 'engine.ts')
const ours = readWranglerConfig({ config: join(ROOT, 'wrangler.toml') })

test.each([
  [false, "export * from 'stepward/server'\nexport { default } from 'stepward/server'"],
  [false, 'export { Run, default } from "stepward/server";'],
  [false, "import engine from 'stepward/server'\nexport default { ...engine }"],
  [true, "import { createEngine } from 'stepward/server'\nexport * from 'stepward/server'"],
  [true, "import type { Env } from 'stepward/server'\nexport { default } from './app.ts'"],
  [true, "import app from './app.ts'\n// export { default } from 'stepward/server'"],
])('a Worker holds code of its own: %s, for %j', (expected, source) => {
  writeFileSync(main, source)
  expect(holdsOwnCode({ ...ours, main })).toBe(expected)
})

test("neither this repository's Worker does, nor one that does not bind the engine", () => {
  writeFileSync(main, 'export default {}')
  expect([ours, { ...ours, main, durable_objects: { bindings: [] }, exports: {} }].map(holdsOwnCode)).toEqual([
    false,
    false,
  ])
})
