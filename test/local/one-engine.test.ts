import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { makeProject } from '../cli/project.ts'
import { ROOT } from '../support/files.ts'
import { apiAt } from '../support/http.ts'
import { spawnTree } from '../support/process-tree.ts'

const PATIENCE = { timeout: 20_000 }
const LISTENING = /dashboard +(\S+)\/#key=(\w+)/

const { cwd, env, write, spawn } = await makeProject()

/** The live processes of a tree, orphans included. */
function processesOf(tree) {
  return execFileSync('ps', ['-A', '-ww', '-o', 'pid=,pgid=,stat=,args='], { encoding: 'utf8' })
    .split('\n')
    .map((line) => /(\d+) +(\d+) +(\S+) +(.*)/.exec(line) ?? [])
    .filter(([, , group, state]) => Number(group) === tree.pid && !state.startsWith('Z'))
    .map(([, pid, , , command]) => ({ pid: Number(pid), command }))
}

const pidsOf = (tree, pattern) => processesOf(tree).flatMap(({ pid, command }) => (pattern.test(command) ? pid : []))
const allEnd = (tree) => expect.poll(() => processesOf(tree), PATIENCE).toEqual([])

function kill(...pids) {
  expect(pids).not.toEqual([])
  for (const pid of pids) process.kill(pid, 'SIGKILL')
}

async function serving(tree) {
  const [, url, key] = await tree.printed(LISTENING)
  return apiAt(url, key)
}

async function expectRefused(data) {
  const second = spawn(`dev --port 0 --data ${data}`)
  await expect(second.printed(LISTENING)).rejects.toThrow('another engine is using')
}

describe.skipIf(process.platform === 'win32')('one engine to a folder', () => {
  test('kill -9 of dev alone ends workerd and the worker, and the next engine has the data', async () => {
    write('flow.ts', "import { workflow } from 'stepward'\nexport default workflow({ id: 'kept' }).step('a', () => 1)")
    const first = spawn('dev flow.ts --port 0 --data killed')
    await first.printed(/Serving kept/)
    const [, port] = await first.printed(/127\.0\.0\.1:(\d+)/)
    kill(first.pid)
    const api = await serving(spawn(`dev --port ${port} --data killed`))
    await allEnd(first)
    expect((await api.get('/definitions/kept')).version).toBe(1)
  })

  test('kill -9 of the launcher that found a newer Node ends the engine too', async () => {
    const args = [join(ROOT, 'bin/launch.js'), join(ROOT, 'dist/cli.js'), 'dev', '--port', '0', '--data', 'launched']
    const launcher = spawnTree(process.execPath, args, { cwd, env })
    await serving(launcher)
    kill(launcher.pid)
    await allEnd(launcher)
  })

  test('a workerd that replaced a crashed one ends with dev as well', async () => {
    const tree = spawn('dev --port 0 --data crashed')
    await serving(tree)
    const [crashed] = pidsOf(tree, /workerd serve/)
    kill(crashed)
    const watched = () => pidsOf(tree, new RegExp(`stepward-watcher (?!${crashed}$)\\d+$`))
    await expect.poll(watched, PATIENCE).toHaveLength(1)
    await expect.poll(() => pidsOf(tree, /stepward-watcher/), PATIENCE).toHaveLength(1)
    kill(tree.pid)
    await allEnd(tree)
  })

  test('a workerd that outlives everything else still keeps the folder', async () => {
    const tree = spawn('dev --port 0 --data orphan')
    await serving(tree)
    kill(...pidsOf(tree, /stepward-watcher/), tree.pid)
    await expectRefused('orphan')
    kill(...pidsOf(tree, /workerd serve/))
    await serving(spawn('dev --port 0 --data orphan'))
  })

  test('of three that start together on a new folder, one serves, with the key that is on disk', async () => {
    const trees = [1, 2, 3].map(() => spawn('dev --port 0 --data race'))
    const results = await Promise.allSettled(trees.map((tree) => tree.printed(LISTENING)))
    const winners = results.flatMap(({ value }) => (value ? [value[2]] : []))
    expect(winners).toEqual([readFileSync(join(cwd, 'race/admin-key'), 'utf8').trim()])
    expect(trees.filter((tree) => tree.output().includes('another engine is using'))).toHaveLength(2)
  })

  test('the lock outlasts a garbage collection', async () => {
    const lock = JSON.stringify(join(ROOT, 'src/local/lock.ts'))
    const script = `await (await import(${lock})).lockDataDir('collected', 'none')
      setInterval(() => { gc(); console.log('collected') }, 50)`
    const holder = spawnTree(process.execPath, ['--expose-gc', '--input-type=module', '-e', script], { cwd, env })
    await holder.printed(/collected\ncollected/)
    await expectRefused('collected').finally(() => holder.kill())
  })
})
