import { mkdirSync, writeFileSync } from 'node:fs'
import type { Profiler } from 'node:inspector'
import { join } from 'node:path'
import { ROOT } from '../../test/support/files.ts'
import type { Inspector } from './inspector.ts'
import { table } from './markdown.ts'

const FOLDER = join(ROOT, '.stepward/profiles')
const LISTED = 25

/** Runs `work`. With an inspector, it also saves a CPU profile and prints the functions that were sampled most. */
export async function profiled<Result>(
  inspector: Inspector | undefined,
  name: string,
  work: () => Promise<Result>,
): Promise<Result> {
  if (!inspector) return work()
  const [result, profile] = await inspector.profile(work)
  const path = join(FOLDER, `${name.replace(/\W+/g, '-')}.cpuprofile`)
  mkdirSync(FOLDER, { recursive: true })
  writeFileSync(path, JSON.stringify(profile))
  console.error(table(path, ['Function', 'Own, % of samples', 'With callees, %'], hottest(profile)))
  return result
}

function hottest({ nodes, samples = [] }: Profiler.Profile): [string, number, number][] {
  const parents = new Map(nodes.flatMap(({ id, children = [] }) => children.map((child) => [child, id])))
  const names = new Map(
    nodes.map(({ id, callFrame }) => [id, `${callFrame.functionName || '(anonymous)'}:${callFrame.lineNumber + 1}`]),
  )
  const shares = new Map([...names.values()].map((name) => [name, { own: 0, total: 0 }]))
  for (const sample of samples) {
    const stack = new Set<string | undefined>()
    for (let id: number | undefined = sample; id !== undefined; id = parents.get(id)) stack.add(names.get(id))
    for (const name of stack) {
      const share = shares.get(name ?? '')
      if (!share) continue
      share.total += 100 / samples.length
      if (name === names.get(sample)) share.own += 100 / samples.length
    }
  }
  return [...shares]
    .sort(([, a], [, b]) => b.own - a.own)
    .slice(0, LISTED)
    .map(([name, { own, total }]) => [name, own, total])
}
