/** Finds the Worker's objects and its KV namespace. */
import { Refusal } from '../common/errors.ts'
import type { DeployedKind, ObjectKind, Platform } from '../server/platform/ports.ts'
import { type Placement, readPlacement } from '../wire/deployment.ts'
import type { RpcMessage } from './message.ts'
import { deployedName } from './names.ts'

export interface ObjectStub extends Pick<Fetcher, 'fetch'> {
  call(message: RpcMessage): Promise<RpcMessage>
  hasRows(): Promise<boolean>
}

interface Namespace {
  getByName(name: string, options?: { locationHint?: string }): ObjectStub
  idFromName(name: string): DurableObjectId
  jurisdiction(name: string): Namespace
}

/** The bindings of wrangler.toml. Variables and secrets sit beside them. */
export interface Env extends Record<DeployedKind, Namespace> {
  DEFINITIONS: KVNamespace
}

const NO_JURISDICTIONS = 'not implemented in workerd'

export class Bindings {
  readonly #env: Partial<Env>
  readonly #exports: Partial<Env>
  #placement: Placement | undefined

  /** An `[env.x]` section of a wrangler config inherits the classes, which are among `exports`, but not their bindings. */
  constructor(env: Env, exports: object | undefined) {
    this.#env = env
    this.#exports = exports ?? {}
  }

  /** Refuses a bad value. On a developer's machine there are no jurisdictions, and the setting has no effect. */
  get placement(): Placement {
    if (this.#placement) return this.#placement
    const { location, jurisdiction } = readPlacement(this.#env)
    this.#placement = {
      location,
      jurisdiction: jurisdiction && this.#supports(jurisdiction) ? jurisdiction : undefined,
    }
    return this.#placement
  }

  get kv(): KVNamespace | undefined {
    return this.#env.DEFINITIONS
  }

  /** A stub that has thrown stays broken, so none is kept. */
  object(kind: ObjectKind, name: string, { location, jurisdiction } = this.placement): ObjectStub {
    const [className, deployed] = deployedName(kind, name)
    // The record of which jurisdiction has the data must be found whatever the setting is.
    const namespace = this.#namespace(className, kind === 'Deployment' ? undefined : jurisdiction)
    return namespace.getByName(deployed, { locationHint: location })
  }

  /**
   * Several Workers may be bound to one KV namespace. An object's id differs for each Worker and jurisdiction, and takes
   * no call to learn, so it sets their keys apart.
   */
  documents(placement?: Placement): Platform['documents'] {
    const kv = (): KVNamespace => {
      if (this.kv) return this.kv
      throw new Error('the Worker has no KV binding named DEFINITIONS')
    }
    const own = (key: string): string =>
      `${this.#namespace('Registry', (placement ?? this.placement).jurisdiction).idFromName('kv')}/${key}`
    return {
      get: async (key) => kv().get(own(key)),
      put: async (key, value) => kv().put(own(key), value),
      delete: async (key) => kv().delete(own(key)),
    }
  }

  has(className: DeployedKind): boolean {
    return this.#find(className) !== undefined
  }

  #find(className: DeployedKind): Namespace | undefined {
    const found = this.#env[className] ?? this.#exports[className]
    // A class that the config does not declare is exported too, but as no namespace.
    return typeof found?.getByName === 'function' ? found : undefined
  }

  #namespace(className: DeployedKind, jurisdiction?: string): Namespace {
    const namespace = this.#find(className)
    if (!namespace) throw noSuchClass(className)
    return jurisdiction ? namespace.jurisdiction(jurisdiction) : namespace
  }

  #supports(jurisdiction: string): boolean {
    try {
      this.#namespace('Run', jurisdiction)
      return true
    } catch (error) {
      if (String(error).includes(NO_JURISDICTIONS)) return false
      throw error
    }
  }
}

export function noSuchClass(className: string): Refusal {
  const advice = `Its main module must export * from 'stepward/server', and its wrangler config name the class under [exports].`
  return new Refusal('unavailable', `The Worker has no Durable Object class ${className}. ${advice}`)
}
