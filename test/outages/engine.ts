import { Client, Worker, workflow } from '../../src/sdk/index.ts'
import { handleRequest } from '../../src/server/router.ts'
import { SeededRandom } from '../../src/testing/memory/random.ts'
import { newEngine } from '../runs/engine.ts'

export const MINUTE_MS = 60_000
export const EFFECTS = ['at_least_once', 'at_most_once']

/** The engine in memory, and SDK workers that reach it through a proxy. */
export function engineWithProxy() {
  const engine = newEngine()
  const { clock } = engine.world
  const random = new SeededRandom(5)
  const proxy = {
    /** Set it to answer in the engine's place. `pass()` sends the request on. */
    rule: ({ pass }) => pass(),
    /** Applies `fault` to the next requests whose path and body hold `text`. */
    spoil(text, fault, times = 1) {
      proxy.rule = (request) =>
        (request.path + request.body).includes(text) && times-- > 0 ? fault(request) : request.pass()
    },
    /** Applies `fault` to every request for that long. */
    cut(ms, fault = refused) {
      const untilMs = clock.now() + ms
      proxy.rule = (request) => (clock.now() < untilMs ? fault(request) : request.pass())
    },
  }

  /** A process. Its clock can be set, and it can be kept from doing anything for a while. */
  function newProcess() {
    const process = { clockOffsetMs: 0, errors: [], frozenUntil: 0, freeze, sleep, client: undefined }
    function freeze(ms) {
      process.frozenUntil = clock.now() + ms
      return sleep(ms)
    }
    function sleep(ms) {
      return new Promise((resolve) => setTimer(resolve, ms))
    }
    function setTimer(fire, ms) {
      const fireOrWait = () => {
        if (process.frozenUntil <= clock.now()) fire()
        else cancel = clock.after(process.frozenUntil - clock.now(), fireOrWait)
      }
      let cancel = clock.after(ms, fireOrWait)
      return () => cancel()
    }
    const thawed = () => (process.frozenUntil > clock.now() ? sleep(0) : undefined)
    const runtime = {
      now: () => clock.now() + process.clockOffsetMs,
      setTimer,
      random: () => random.fraction(),
      uniqueId: () => random.hex(16),
    }
    async function fetch(url, init) {
      const pass = () => handleRequest(new Request(url, { ...init, signal: null }), engine.world.platform)
      await thawed()
      const response = await proxy.rule({ path: new URL(url).pathname, body: init.body ?? '', pass, process })
      await thawed()
      return response
    }
    process.client = new Client({ url: 'http://engine.test', key: 'admin-key-for-tests', runtime, fetch })
    return process
  }

  async function serve(workflows, options = {}, process = newProcess()) {
    const onError = (error) => process.errors.push(error.message)
    const worker = new Worker(process.client, { onError, onStepFailure() {}, env: process, ...options })
    const serving = engine.watch(worker.register(...[workflows].flat()).serve())
    await clock.advance(1_000)
    return Object.assign(process, { worker, serving })
  }

  async function start(definitionId = 'order', input = null) {
    return (await engine.post('/runs', { definition_id: definitionId, input })).run_id
  }

  return { ...engine, proxy, newProcess, serve, start }
}

/** A workflow of one step that takes that long, and counts how often it begins. */
export function payment(options = {}, ms = 3_000) {
  const begun = []
  const body = async (ctx, input) => {
    begun.push(ctx)
    await ctx.env.sleep(ms)
    return input ?? 'paid'
  }
  return { begun, order: workflow({ id: 'order' }).step('pay', body, options).output('${steps.pay.output}') }
}

export const refused = () => Promise.reject(new Error('connection refused'))
export const swallowed = () => new Promise(() => {})
export const answerSwallowed = ({ pass }) => pass().then(swallowed)
export const page =
  (status, text = '<html>no</html>', headers = {}) =>
  () =>
    new Response(text, { status, headers: { 'content-type': 'text/html', ...headers } })
