import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

/** Esbuild heads each module's code with its path. */
const BUNDLED_PACKAGE = /^\/\/ ((?:.*\/)?node_modules\/(?:@[^/]+\/)?[^/]+)\//gm

/** The licences of the packages whose code is in the bundles. */
export function thirdPartyNotices() {
  const bundles = readdirSync('dist', { recursive: true }).filter((name) => name.endsWith('.js'))
  const folders = bundles.flatMap((name) =>
    [...readFileSync(join('dist', name), 'utf8').matchAll(BUNDLED_PACKAGE)].map(([, folder]) => folder),
  )
  // The dashboard is minified, so its one dependency leaves no heading.
  return [...new Set([...folders, 'node_modules/preact'])].sort().map(noticeOf).join('\n\n')
}

function noticeOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file))
  return [`=== ${name} ${version} (${license})`, ...files.map((file) => readFileSync(join(folder, file), 'utf8'))].join(
    '\n\n',
  )
}
