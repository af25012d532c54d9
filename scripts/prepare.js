// What npm runs before it packs the project or installs it from git: the bundles and their type declarations.
import { execFileSync } from 'node:child_process'
import { rmSync, writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { buildIfStale } from './build.js'
import { thirdPartyNotices } from './notices.js'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

// Earlier builds leave chunks behind, for processes that may still load them. A package must not carry those.
rmSync('dist', { recursive: true, force: true })
await buildIfStale()
writeFileSync('dist/THIRD-PARTY-NOTICES.txt', thirdPartyNotices())
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.package.json'], { stdio: 'inherit' })
