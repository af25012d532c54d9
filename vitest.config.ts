import { fileURLToPath } from 'node:url'
import { cloudflareTest } from '@cloudflare/vitest-plugin'
import { defineConfig } from 'vitest/config'

const source = (path: string): string => fileURLToPath(new URL(`./src/${path}/index.ts`, import.meta.url))

// Miniflare would otherwise fetch a sample `request.cf` from Cloudflare.
process.env.CLOUDFLARE_CF_FETCH_ENABLED = 'false'

export default defineConfig({
  resolve: {
    alias: [
      { find: /^stepward$/, replacement: source('sdk') },
      { find: /^stepward\/agent$/, replacement: source('agent') },
      { find: /^stepward\/testing$/, replacement: source('testing') },
    ],
  },
  test: {
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Most tests wait on a workerd process, so two files at a time fill two cores.
    maxWorkers: 2,
    globalSetup: 'test/support/chromium.ts',
    projects: [
      {
        extends: true,
        test: { name: 'node', include: ['test/**/*.test.ts'], exclude: ['test/workers/**'] },
      },
      {
        extends: true,
        plugins: [cloudflareTest({ wrangler: { configPath: 'test/workers/wrangler.toml' } })],
        test: { name: 'workers', include: ['test/workers/**/*.test.ts'] },
      },
    ],
  },
})
