import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { buildIfStale } from '../../scripts/build.js'
import { RunClient } from '../../src/sdk/browser.ts'
import { Client } from '../../src/sdk/index.ts'
import { CLEAN_ENV } from '../support/command.ts'
import { makeTempDir, ROOT, removeDir } from '../support/files.ts'
import { ADMIN_KEY } from '../support/http.ts'
import { listenOnLoopback } from '../support/loopback.ts'
import { spawnTree } from '../support/process-tree.ts'

export const EXAMPLE = join(ROOT, 'examples/support-chat')

const OFFLINE = { WRANGLER_HIDE_BANNER: 'true', CLOUDFLARE_CF_FETCH_ENABLED: 'false' }

/** The support chat under `wrangler dev`, as a process tree that can be killed and started again on its data and port. */
export async function serveExample() {
  await buildIfStale()
  const folder = makeTempDir()
  const staff = []
  const webhook = await listenOnLoopback(({ body }) => staff.push(JSON.parse(body).text))
  // Approval links need the address before the Worker starts.
  const { url, close } = await listenOnLoopback(() => {})
  close()
  let tree: ReturnType<typeof spawnTree>

  return {
    url,
    /** What has been posted to the staff's webhook. */
    staff,
    output: () => tree.output(),
    async start(variables: Record<string, string>) {
      const secrets = join(folder, 'secrets.env')
      const all = {
        ...variables,
        STEPWARD_ADMIN_KEY: ADMIN_KEY,
        STEPWARD_PUBLIC_URL: url,
        STAFF_WEBHOOK_URL: webhook.url,
      }
      // In a file, as its README has them: wrangler reads one by other rules than `--var`.
      writeFileSync(
        secrets,
        Object.entries(all)
          .map(([name, value]) => `${name}=${value}\n`)
          .join(''),
      )
      const args = [
        ...[join(ROOT, 'node_modules/.bin/wrangler'), 'dev', '--ip', '127.0.0.1', '--port', new URL(url).port],
        ...['--inspector-port', '0', '--persist-to', folder, '--env-file', secrets],
      ]
      tree = spawnTree(process.execPath, args, { cwd: EXAMPLE, env: { ...CLEAN_ENV, ...OFFLINE } })
      await tree.printed(/Ready on/)
    },
    async runOf(page) {
      const { runId } = new RunClient({ url, token: await page.evaluate("localStorage.getItem('chat')") })
      return new Client({ url, key: ADMIN_KEY }).runs.get(runId)
    },
    kill: () => tree.kill(),
    async stop() {
      await tree?.kill()
      webhook.close()
      removeDir(folder)
    },
  }
}
