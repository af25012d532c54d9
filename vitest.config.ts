import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'

const source = (path: string): string => fileURLToPath(new URL(`./src/${path}/index.ts`, import.meta.url))

export default defineConfig({
  resolve: {
    alias: [
      { find: /^stepward$/, replacement: source('sdk') },
      { find: /^stepward\/agent$/, replacement: source('agent') },
      { find: /^stepward\/testing$/, replacement: source('testing') },
    ],
  },
  test: { include: ['test/**/*.test.ts'], testTimeout: 60_000, hookTimeout: 60_000 },
})
