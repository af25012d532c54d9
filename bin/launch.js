// Behind every npm script: installs dependencies, builds what is stale, and runs a tool or a file on a Node that is
// new enough. With no arguments it only installs and builds.
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { npm, runOnModernNode } from './modern-node.js'

const root = fileURLToPath(new URL('..', import.meta.url))

/** These need no build first, so they still run when the code does not compile. */
const TOOLS = {
  biome: '@biomejs/biome/bin/biome',
  tsc: 'typescript/bin/tsc',
  vitest: 'vitest/vitest.mjs',
  wrangler: 'wrangler/bin/wrangler.js',
}

async function launch([target, ...args]) {
  // npm writes this file last, so an interrupted install is done again.
  if (!existsSync(join(root, 'node_modules/.package-lock.json'))) {
    console.error('Installing dependencies with npm ci')
    npm(['ci', '--include=dev'], root)
  }
  if (Object.hasOwn(TOOLS, target)) return runOnModernNode([join(root, 'node_modules', TOOLS[target]), ...args])
  const { buildIfStale } = await import('../scripts/build.js')
  await buildIfStale()
  return target ? runOnModernNode([target, ...args]) : 0
}

try {
  process.exitCode = await launch(process.argv.slice(2))
} catch (error) {
  console.error(error.message)
  process.exitCode = 1
}
