// The crash test's Worker, with the engine and the bodies. CODE is put in as it is bundled.
import { createEngine } from 'stepward/server'
import { workflowsOf } from './bodies.ts'

export * from 'stepward/server'

export default createEngine({ workflows: workflowsOf(CODE), leaseMs: 2_000, onStepFailure: () => {} })
