/** An engine whose Worker holds a workflow, for the routes that show its release. */
import { createEngine } from '../../src/cloudflare/index.ts'
import { workflow } from '../../src/sdk/index.ts'

export * from '../../src/cloudflare/index.ts'

export default createEngine({
  project: 'shop',
  workflows: [workflow({ id: 'own' }).step('a', () => 1, { pool: 'own' })],
  pools: ['own'],
})
