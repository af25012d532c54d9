import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT } from '../support/files.ts'

/** The sample of docs/endpoints.md that begins with this file name. */
export function recipe(file) {
  const page = readFileSync(join(ROOT, 'docs/endpoints.md'), 'utf8')
  return [...page.matchAll(/```ts\n(.*?)```/gs)].map(([, code]) => code).find((code) => code.startsWith(`// ${file}\n`))
}
