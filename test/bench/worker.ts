import { createEngine } from '../../src/cloudflare/index.ts'
import { calls, fromCode, LEASE_MS, waiting } from './workflows.ts'

export * from '../../bench/workerd/metered.ts'
export { default } from '../../bench/workerd/metered.ts'

createEngine({ workflows: [calls, fromCode, ...waiting], leaseMs: LEASE_MS })
