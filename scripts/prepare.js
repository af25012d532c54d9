// What npm runs before it packs the project or installs it from git: the bundles and their type declarations.
import { execFileSync } from 'node:child_process'
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { buildIfStale } from './build.js'
import { bundledFiles } from './bundles.js'
import { thirdPartyNotices } from './notices.js'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

// Earlier builds leave chunks behind, for processes that may still load them. A package must not carry those.
rmSync('dist', { recursive: true, force: true })
await buildIfStale()
writeFileSync('dist/THIRD-PARTY-NOTICES.txt', thirdPartyNotices(bundledFiles))

const tsc = (...args) =>
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', ...args], { encoding: 'utf8' })
tsc('-p', 'tsconfig.package.json')

// The compiler declares every module that the entries load. Users need only those that the entries' types mention.
const entries = Object.values(JSON.parse(readFileSync('package.json', 'utf8')).exports).flatMap(
  ({ types }) => types ?? [],
)
const reached = tsc('--ignoreConfig', '--listFilesOnly', '--module', 'nodenext', ...entries).split(/\r?\n/)
const needed = new Set(reached.map((path) => resolve(path)))
for (const name of readdirSync('dist/types', { recursive: true })) {
  const path = resolve('dist/types', name)
  if (name.endsWith('.ts') && !needed.has(path)) rmSync(path)
}
