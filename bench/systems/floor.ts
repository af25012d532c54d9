import { randomUUID } from 'node:crypto'
import type { Scope } from '../harness/scope.ts'
import { range } from '../harness/timing.ts'
import { startWorkerd } from '../harness/workerd.ts'
import { post, type System } from './system.ts'

const BATCH = 100

/** One bare object for each run, one request and one commit for each step. The client plays the worker. */
export async function start(scope: Scope): Promise<System> {
  const { url } = await startWorkerd(scope, { entry: 'bench/workerd/floor.ts', objects: ['Floor'] })
  const newRun = (): ((outputs: number[]) => Promise<number[]>) => {
    const address = `${url}/${randomUUID()}`
    return (outputs) => post(address, outputs)
  }
  return {
    async chain(steps, seed) {
      const commit = newRun()
      let outputs = [seed]
      for (const _ of range(steps)) outputs = await commit(outputs.map((value) => value + 1))
      return outputs[0]
    },
    async fanOut(width) {
      const commit = newRun()
      const outputs = range(width).map((item) => item + 1)
      const batches = range(Math.ceil(width / BATCH)).map((batch) => outputs.slice(batch * BATCH, (batch + 1) * BATCH))
      return (await Promise.all(batches.map(commit))).flat()
    },
    async waiter() {
      const commit = newRun()
      await commit([])
      const { promise, resolve } = Promise.withResolvers()
      return { result: promise, send: async (payload) => resolve((await commit([payload]))[0]) }
    },
  }
}
