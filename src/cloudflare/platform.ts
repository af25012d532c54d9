import { redactText } from '../common/redact-text.ts'
import type { ObjectKind, Platform } from '../server/platform/ports.ts'
import { listenTo } from './listening.ts'
import { decodeMessage, encodeMessage, type RpcMessage } from './message.ts'

interface ObjectStub extends Pick<Fetcher, 'fetch'> {
  call(message: RpcMessage): Promise<RpcMessage>
}

/** The bindings of wrangler.toml. Variables and secrets sit beside them. */
export interface Env extends Record<ObjectKind, { getByName(name: string): ObjectStub }> {
  DEFINITIONS: KVNamespace
}

/** scripts/bundles.js replaces this text with a hash of the bundle. */
const BUILD = 'stepward-build-hash'

const isolate = new Map<unknown, unknown>()

/** Made for each request and each object, because an isolate can outlive a change of secrets. */
export function createPlatform(env: Env, context: Pick<ExecutionContext, 'waitUntil'>): Platform {
  const logFault = (error: unknown): void =>
    console.error(redactText((error instanceof Error && error.stack) || String(error)))
  return {
    build: BUILD,
    now: () => Date.now(),
    randomHex: (bytes) => crypto.getRandomValues(new Uint8Array(bytes)).toHex(),
    setTimer(delayMs, fire) {
      const timer = setTimeout(fire, delayMs)
      return () => clearTimeout(timer)
    },
    // A stub that has thrown stays broken, so none is kept.
    send: async (kind, name, message) => decodeMessage(await env[kind].getByName(name).call(encodeMessage(message))),
    listen: (kind, name, topic, timeoutMs, signal) => listenTo(env[kind].getByName(name), topic, timeoutMs, signal),
    background: (work) => context.waitUntil(work.catch(logFault)),
    logFault,
    documents: env.DEFINITIONS,
    variables: new Proxy({}, { get: (_, name) => variableText(Reflect.get(env, name)) }),
    isolate,
  }
}

/** `[vars]` in wrangler.toml may hold numbers and tables as well as strings. */
function variableText(value: unknown): string | undefined {
  return typeof value === 'string' ? value : JSON.stringify(value)
}
