import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Client } from '../../src/sdk/index.ts'
import { makeTempDir, removeDir } from './files.ts'
import { ADMIN_KEY } from './http.ts'
import { spawnTree } from './process-tree.ts'

export type Deployment = Awaited<ReturnType<typeof spawnDeployment>>

/** A Worker with the engine in it, as a process tree that can be killed and started again on the same data and port. */
export async function spawnDeployment(bundle: string, environment: Record<string, string> = {}) {
  const folder = makeTempDir()
  const main = join(import.meta.dirname, 'deployment-main.ts')
  const spawn = (port: string) =>
    spawnTree(process.execPath, [main, folder, port], { env: { ...process.env, ...environment } })
  const serving = async () => (await tree.printed(/(?<=serving )\S+(?=\n)/))[0]

  writeFileSync(join(folder, 'worker.js'), bundle)
  let tree = spawn('0')
  const url = await serving()
  return {
    url,
    key: ADMIN_KEY,
    /** It waits out a restart. */
    client: new Client({ url, key: ADMIN_KEY, retries: 100 }),
    /** What the latest process has printed. */
    output: () => tree.output(),
    /** The signal is sent before this returns. The Worker then comes back, with other code if that is given. */
    async restart(next?: string) {
      await tree.kill()
      if (next) writeFileSync(join(folder, 'worker.js'), next)
      tree = spawn(new URL(url).port)
      await serving()
    },
    async stop() {
      await tree.kill()
      removeDir(folder)
    },
  }
}
