import { workflow } from '../../src/sdk/index.ts'
import { range } from '../engine/nodes.ts'

/** `count` steps in a row, all with the same body. */
export function chain(count, body = () => 'done', options = {}, id = 'chain') {
  return range(count).reduce((flow, index) => flow.step(`s${index}`, body, options), workflow({ id }))
}

/** One step for each item of the input's `items`. */
export function fanOut(body, options = {}) {
  return workflow({ id: 'fan' }).foreach('each', { over: 'input.items', maxItems: 1_000 }, (items) =>
    items.step('one', body, options),
  )
}

/** Counts the bodies that are running at once. */
export function gauge(work) {
  const counts = { running: 0, most: 0, begun: 0 }
  const body = async (ctx) => {
    counts.begun++
    counts.most = Math.max(counts.most, ++counts.running)
    await work(ctx)
    counts.running--
  }
  return { counts, body }
}
