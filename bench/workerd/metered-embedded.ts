// Every handler and object in the isolate finds the workflows that `createEngine` was given.
import './embedded.ts'

export * from './metered.ts'
export { default } from './metered.ts'
