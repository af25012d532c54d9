import { redactText } from '../common/redact-text.ts'
import type { DeployedKind, ObjectKind, Platform, WorkerCode } from '../server/platform/ports.ts'
import { listenTo } from './listening.ts'
import { decodeMessage, encodeMessage, type RpcMessage } from './message.ts'
import { deployedName } from './names.ts'

interface ObjectStub extends Pick<Fetcher, 'fetch'> {
  call(message: RpcMessage): Promise<RpcMessage>
}

/** The bindings of wrangler.toml. Variables and secrets sit beside them. */
export interface Env extends Record<DeployedKind, { getByName(name: string): ObjectStub }> {
  DEFINITIONS: KVNamespace
}

/** scripts/bundles.js replaces this text with a hash of the bundle. */
const BUILD = 'stepward-build-hash'

const isolate = new Map<unknown, unknown>()

/** The Durable Object classes are exported apart from the Worker's handlers, so the user's code reaches them through this. */
let deployedCode: WorkerCode | undefined

export function deployCode(code: WorkerCode): void {
  if (deployedCode) throw new Error('createEngine was called twice; give one call all of the workflows')
  deployedCode = code
}

/** Made for each request and each object, because an isolate can outlive a change of secrets. */
export function createPlatform(env: Env, context: Pick<ExecutionContext, 'waitUntil'>, inObject = false): Platform {
  const logFault = (error: unknown): void =>
    console.error(redactText((error instanceof Error && error.stack) || String(error)))
  // A stub that has thrown stays broken, so none is kept.
  const objectOf = (kind: ObjectKind, name: string): ObjectStub => {
    const [className, deployed] = deployedName(kind, name)
    return env[className].getByName(deployed)
  }
  return {
    build: BUILD,
    code: deployedCode,
    env,
    inObject,
    now: () => Date.now(),
    randomHex: (bytes) => crypto.getRandomValues(new Uint8Array(bytes)).toHex(),
    setTimer(delayMs, fire) {
      const timer = setTimeout(fire, delayMs)
      return () => clearTimeout(timer)
    },
    send: async (kind, name, message) => decodeMessage(await objectOf(kind, name).call(encodeMessage(message))),
    listen: (kind, name, ...wait) => listenTo(objectOf(kind, name), ...wait),
    fetch: async (url, init, binding) =>
      binding === undefined ? fetch(url, init) : serviceOf(env, binding).fetch(url, init),
    background: (work) => context.waitUntil(work.catch(logFault)),
    logFault,
    documents: env.DEFINITIONS,
    variables: new Proxy({}, { get: (_, name) => variableText(Reflect.get(env, name)) }),
    isolate,
  }
}

function serviceOf(env: Env, binding: string): Fetcher {
  const service: Fetcher | undefined = Reflect.get(env, binding)
  if (typeof service?.fetch === 'function') return service
  throw new Error(`the engine's Worker has no service binding named ${binding}`)
}

/** `[vars]` in wrangler.toml may hold numbers and tables as well as strings. */
function variableText(value: unknown): string | undefined {
  return typeof value === 'string' ? value : JSON.stringify(value)
}
