import { workflow } from 'stepward'
import { createEngine } from 'stepward/server'

export * from 'stepward/server'

/** Its body holds its parsed input while it waits, as one that calls out would. */
const count = workflow<unknown[]>({ id: 'count' })
  .step('count', async (_ctx, items) => {
    await new Promise((resolve) => setTimeout(resolve, 300))
    return items.length
  })
  .output('${steps.count.output}')

const echo = workflow<unknown[]>({ id: 'echo_in_engine' })
  .step('a', async (ctx, items) => {
    await ctx.saveCheckpoint(items)
    return ctx.step('inner', () => items)
  })
  .output('${steps.a.output}')

export default createEngine({ workflows: [count, echo], pools: ['default'], project: 'embedded' })
