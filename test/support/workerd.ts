import { build } from 'esbuild'
import { buildIfStale } from '../../scripts/build.js'
import { ROOT } from './files.ts'

/** A user's Worker as wrangler would bundle it, against the built package. `constants` replace those global names. */
export async function bundleWorker(entry: string, constants: Record<string, unknown> = {}): Promise<string> {
  await buildIfStale()
  const { outputFiles } = await build({
    absWorkingDir: ROOT,
    entryPoints: [entry],
    bundle: true,
    format: 'esm',
    write: false,
    conditions: ['workerd', 'worker'],
    external: ['cloudflare:*', 'node:*'],
    define: Object.fromEntries(Object.entries(constants).map(([name, value]) => [name, JSON.stringify(value)])),
  })
  return outputFiles[0].text
}
