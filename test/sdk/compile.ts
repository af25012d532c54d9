import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { makeTempDir, ROOT, removeDir } from '../support/files.ts'

export const TYPES_CONFIG = join(ROOT, 'test/sdk/types/tsconfig.json')

/** The compiler's complaints. */
export function compile(project: string): string {
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc')
  const { stdout, stderr } = spawnSync(process.execPath, [tsc, '-p', project], { encoding: 'utf8' })
  return stdout + stderr
}

export function compileSample(source: string): string {
  const folder = makeTempDir()
  try {
    const compilerOptions = { typeRoots: [join(ROOT, 'node_modules/@types')] }
    writeFileSync(join(folder, 'sample.mts'), source)
    writeFileSync(
      join(folder, 'tsconfig.json'),
      JSON.stringify({ extends: TYPES_CONFIG, compilerOptions, include: ['sample.mts'] }),
    )
    return compile(folder)
  } finally {
    removeDir(folder)
  }
}
