import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

const PACKAGE_FOLDER = /^(?:.*\/)?node_modules\/(?:@[^/]+\/)?[^/]+/

/** The licences of the packages that these files belong to. */
export function thirdPartyNotices(files) {
  const folders = [...files].flatMap((file) => PACKAGE_FOLDER.exec(file) ?? [])
  return [...new Set(folders)].sort().map(noticeOf).join('\n\n')
}

function noticeOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file))
  return [`=== ${name} ${version} (${license})`, ...files.map((file) => readFileSync(join(folder, file), 'utf8'))].join(
    '\n\n',
  )
}
