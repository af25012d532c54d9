// The Worker that `wrangler deploy` uploads. Your workflows are not part of it: they run in `stepward worker`.
export * from 'stepward/server'
export { default } from 'stepward/server'
