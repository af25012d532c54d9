import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { afterAll, expect } from 'vitest'
import { buildIfStale } from '../../scripts/build.js'
import { CLEAN_ENV, runCommand } from '../support/command.ts'
import { makeTempDir, ROOT, removeDir } from '../support/files.ts'
import { type ProcessTree, spawnTree } from '../support/process-tree.ts'

const BIN = join(ROOT, 'bin/stepward.js')

/** A user's folder in which `stepward` is this checkout's build. It lasts until the end of the test file. */
export async function makeProject() {
  await buildIfStale()
  const cwd = makeTempDir()
  const trees: ProcessTree[] = []
  afterAll(async () => {
    await Promise.all(trees.map((tree) => tree.kill()))
    removeDir(cwd)
  })
  mkdirSync(join(cwd, 'node_modules'))
  symlinkSync(ROOT, join(cwd, 'node_modules/stepward'))
  const env = { ...CLEAN_ENV }

  /** A string is split at its spaces. */
  const argsOf = (line: string | string[]) => [BIN, ...(Array.isArray(line) ? line : line.split(' '))]

  const stepward = (line: string | string[], options: { input?: string; env?: object } = {}) =>
    runCommand(process.execPath, argsOf(line), { cwd, input: options.input, env: { ...env, ...options.env } })

  async function succeed(line: string | string[], options = {}) {
    const { code, stdout, stderr } = await stepward(line, options)
    expect(code, stderr).toBe(0)
    return stdout.trim()
  }

  return {
    cwd,
    env,
    write(file: string, content: string | Uint8Array) {
      mkdirSync(dirname(join(cwd, file)), { recursive: true })
      writeFileSync(join(cwd, file), content)
    },
    stepward,
    succeed,
    json: async (line: string) => JSON.parse(await succeed(`${line} --json`)),
    spawn(line: string) {
      const tree = spawnTree(process.execPath, argsOf(line), { cwd, env })
      trees.push(tree)
      return tree
    },
  }
}
