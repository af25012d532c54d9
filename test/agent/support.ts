import { RetryableError } from 'stepward'
import { AgentCoreEngine, defineWorkflow, route } from 'stepward/agent'

/** A node that ends the run with what `run` returns. */
export const last = (id, run) => ({
  id,
  run: async (state, context) => ({ result: await run(context, state) }),
  routes: [{ id: 'complete', complete: (state) => state.result }],
})

/** A node that does `run` and jumps on. */
export const through = (id, target, run = (_context, _state) => {}) => ({
  id,
  run: async (state, context) => void (await run(context, state)),
  routes: [route(target)],
})

export const workflowOf = (...nodes) => defineWorkflow({ id: 'test', nodes })

/** An engine over these nodes, with the records that it emits. */
export function watched(nodes, options = {}, mode = undefined) {
  const records = []
  const execution = { mode, observe: (record) => records.push(record) }
  const agent = new AgentCoreEngine({ workflow: workflowOf(...nodes), execution, ...options })
  return { agent, records, ofType: (type) => records.filter((record) => record.type === type) }
}

/** Runs `run` as the only node, called `only`. */
export const inNode = (options, run, runOptions = {}) =>
  new AgentCoreEngine({ workflow: workflowOf(last('only', run)), ...options }).run({}, runOptions)

/** 812 input and 37 output tokens of claude-sonnet-4. */
export const CALL_USD = 0.002991

/** Gives the answers in turn, the last one for ever, each in two pieces. */
export function answering(...answers) {
  return {
    prompts: [],
    async *stream(messages, { reportUsage }) {
      const answer = answers[Math.min(this.prompts.push(messages), answers.length) - 1]
      if (answer instanceof Error) throw answer
      yield answer.slice(0, 1)
      yield answer.slice(1)
      reportUsage({ model: 'claude-sonnet-4', provider: 'anthropic', inputTokens: 812, outputTokens: 37 })
    },
  }
}

/** A model runtime as an app would write it. Its private fields fail any call that loses `this`. */
export class RequestRunner {
  #calls = 0
  #maxCalls
  constructor(maxCalls) {
    this.#maxCalls = maxCalls
  }
  get calls() {
    return this.#calls
  }
  get maxCalls() {
    return this.#maxCalls
  }
  async *stream() {
    yield `call ${++this.#calls}`
  }
}

export const ask = async ({ model }, more = {}) => (await model.invoke({ input: 'question', ...more })).value
export const never = () => new Promise(() => {})
export const codeOf = (promise) =>
  promise.then(
    () => 'no error',
    (error) => error.code,
  )

export function thrownBy(action) {
  try {
    action()
  } catch (error) {
    return error
  }
  throw new Error('Nothing was thrown')
}

/** Throws a retryable error the first time that it is called. */
export function failingOnce() {
  let failed = false
  return () => {
    if (failed) return
    failed = true
    throw new RetryableError('not yet')
  }
}
