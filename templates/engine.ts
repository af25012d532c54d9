// The Worker that wrangler runs and deploys: the engine, with your workflows in it.
import { createEngine } from 'stepward/server'
import { order } from './workflows.ts'

// The engine's Durable Object classes, which wrangler.toml binds.
export * from 'stepward/server'

// For routes of your own, add `fetch`. They start runs with engineClient(env), and must check who is asking.
export default createEngine({ workflows: [order] })
