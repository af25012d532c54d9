import { createHandler } from '../../src/sdk/index.ts'
import { handleRequest } from '../../src/server/router.ts'
import { SeededRandom } from '../../src/testing/memory/random.ts'
import { newEngine } from '../runs/engine.ts'
import { SECRET } from './loopback.ts'

export { SECRET }
export const URL_OF_APP = 'https://app.test/stepward'

/** The engine in memory, and a host for a handler, which the engine reaches at any address. */
export function engineWithHost(variables = {}, worldOptions = {}) {
  const engine = newEngine(variables, {}, worldOptions)
  const { world } = engine
  const random = new SeededRandom(3)
  let life = { isOver: false, hangUps: [] }
  let deployed = { workflows: [], options: {} }

  /** A process of the host. Once it is killed, its timers and requests come to nothing. */
  function startHandler(workflows, options = {}) {
    const own = life
    const never = new Promise(() => {})
    const runtime = {
      now: () => world.clock.now(),
      setTimer: (fire, ms) => world.clock.after(ms, () => own.isOver || fire()),
      random: () => random.fraction(),
      uniqueId: () => random.hex(16),
    }
    const fetch = (url, init) => (own.isOver ? never : host.wayBack(url, init))
    const onStepFailure = (failed) => host.failures.push(failed)
    return createHandler({ workflows, secret: SECRET, runtime, fetch, onStepFailure, onError() {}, ...options })
  }

  const host = {
    /** Everything that the engine has posted. */
    calls: [],
    failures: [],
    handler: undefined,
    /** Set it to answer in the handler's place. `pass()` gives the call to the handler. */
    standIn: undefined,
    wayBack: (url, init) => handleRequest(new Request(url, init), world.platform),
    startHandler,
    deploy(workflows, options = {}) {
      deployed = { workflows, options }
      host.handler = startHandler(workflows, options)
    },
    /** Ends the process in the middle of whatever it does, and starts another. */
    kill() {
      life.isOver = true
      for (const hangUp of life.hangUps) hangUp(new Error('other side closed'))
      life = { isOver: false, hangUps: [] }
      host.deploy(deployed.workflows, deployed.options)
    },
    stepCalls: () => host.calls.filter(({ message }) => message.type === 'steps.ready'),
  }

  world.outside = (url, { signal, ...init }, binding) => {
    const call = { url, init, binding, signal, message: JSON.parse(init.body), at: world.clock.now() }
    host.calls.push(call)
    const pass = () => host.handler(new Request(url, init))
    return new Promise((resolve, reject) => {
      life.hangUps.push(reject)
      signal.addEventListener('abort', () => reject(signal.reason))
      Promise.try(() => (host.standIn ? host.standIn(call, pass) : pass())).then(resolve, reject)
    })
  }

  const putEndpoint = (fields = {}, name = 'app') =>
    engine.put(`/endpoints/${name}`, { url: URL_OF_APP, secret: SECRET, ...fields })

  return {
    ...engine,
    host,
    putEndpoint,
    endpoint: () => engine.get('/endpoints/app'),
    /** Deploys the workflows and puts their endpoint. */
    push(workflows, options = {}, fields = {}) {
      host.deploy(workflows, options)
      return putEndpoint(fields)
    },
    /** For a body: an outside call that takes that long. */
    call: (ms) => world.clock.sleep(ms),
    /** The objects that are awake or have an alarm. */
    busy: () => world.objects().flatMap(({ awake, alarmMs, kind }) => (awake || alarmMs ? [kind] : [])),
    /** A request with another key or token than the admin's. */
    async as(bearer, method, path, body = undefined) {
      const headers = { authorization: `Bearer ${bearer}` }
      const call = engine.watch(engine.fetch(method, path, body, headers))
      await world.clock.advance(300)
      return { http: call.answer.status, ...(await call.answer.json()) }
    },
  }
}

export const down = () => Promise.reject(new Error('connection refused'))
export const silent = () => new Promise(() => {})
export const page = (status) => () =>
  new Response('<!doctype html><p>a private page</p>', { status, headers: { 'content-type': 'text/html' } })
export const redirect = () => new Response(null, { status: 308, headers: { location: 'https://www.app.test/' } })
