import { Refusal } from '../../../common/errors.ts'
import { deriveKey } from '../../../common/token.ts'
import { addWarnings } from '../../definitions/client.ts'
import { handleAlarm, wakeBy } from '../../platform/alarms.ts'
import type { Host, Platform, PlatformObject } from '../../platform/ports.ts'
import { destroyIfEmpty } from '../../platform/rows.ts'
import { within } from '../../platform/waiting.ts'
import { planEndpointCheck } from '../checks.ts'
import { CODE_TRUSTED_MS, type EndpointAddress, type EndpointCalls, LONGEST_START_WAIT_MS } from '../client.ts'
import { readCallToken } from '../token.ts'
import { CLAIM_WITHIN_MS } from './calls.ts'
import { CodeWatch } from './code-watch.ts'
import { type Config, callbackOf, viewOf } from './config.ts'
import { askManifest, DESCRIBE_MS, findManifest, publishManifest, stopServing } from './deployment.ts'
import { Dispatcher } from './dispatcher.ts'
import { Health } from './health.ts'
import { storedValue } from './stored-value.ts'

/** Gives a polling worker time to take an offer that is not known to be the endpoint's. */
const UNSERVED_DELAY_MS = 500

type Argument<Name extends keyof EndpointCalls> = Parameters<EndpointCalls[Name]>[0]
type Answer<Name extends keyof EndpointCalls> = ReturnType<EndpointCalls[Name]>

export class Endpoint implements EndpointCalls, PlatformObject {
  readonly #host: Host
  readonly #platform: Platform
  readonly #address: EndpointAddress
  readonly #config: { value: Config | undefined }
  /** Set while the sweep is due to look in. */
  readonly #watched: { value: true | undefined }
  readonly #health: Health
  readonly #dispatcher: Dispatcher
  readonly #code = new CodeWatch()
  #key: string | undefined
  /** Changes of the settings or the deployment, which take turns. */
  #changes: Promise<unknown> = Promise.resolve()
  #asking: { since: number; done: Promise<void> } | undefined
  #inAlarm = false
  /** How many requests this instance has had. */
  #requests = 0

  constructor(host: Host, platform: Platform) {
    const [project = '', name = ''] = host.name.split('/')
    this.#host = host
    this.#platform = platform
    this.#address = { project, name }
    this.#config = storedValue(host, 'config')
    this.#watched = storedValue(host, 'watched')
    this.#key = this.#config.value?.key
    this.#health = new Health(host)
    this.#dispatcher = new Dispatcher(host, platform, this.#address, this.#health, {
      callEnded: (seen) => {
        if (seen?.digest === this.#live?.deployment.digest) this.#code.confirm(seen?.at ?? 0)
        else if (seen) this.#code.doubt(seen.tookSteps ? undefined : seen.digest)
        this.#arm()
      },
      foundUnserved: () => platform.now() >= this.#code.trustedUntil && this.#code.doubt(),
    })
    // Which Queues the instance before this one had heard from is not stored.
    if (this.#live && host.alarm() !== null) this.#dispatcher.offers.visitAll()
  }

  called(): void {
    this.#requests++
  }

  put(settings: Argument<'put'>): Answer<'put'> {
    return this.#inTurn(async () => {
      const platform = this.#platform
      const { project, name } = this.#address
      const askedAt = platform.now()
      this.#key ??= platform.randomHex(32)
      const key = this.#key
      const claims = { project, endpoint: name, callId: '', workerId: name, expiresAt: askedAt + DESCRIBE_MS }
      const manifest = await askManifest(platform, settings, callbackOf(platform, { settings, key }, claims))
      const { deployment, published } = await publishManifest(platform, this.#address, manifest, this.#live?.deployment)
      const config = await this.#adopt({ settings, key, deployment })
      this.#code.asked(askedAt)
      const view = viewOf(this.#address, config, this.#dispatcher.calls.size, undefined)
      return { ...view, published: await addWarnings(platform, project, published) }
    })
  }

  read(): Answer<'read'> {
    this.#arm()
    return this.#live && viewOf(this.#address, this.#live, this.#dispatcher.calls.size, this.#health.failure)
  }

  remove(): Answer<'remove'> {
    return this.#inTurn(async () => {
      const config = this.#live
      if (!config) return false
      await stopServing(this.#platform, this.#address, config.deployment.definitions)
      this.#config.value = { ...config, removed: true }
      await this.#forgetIfRemoved()
      return true
    })
  }

  async notify({ shard, unserved, claimedBy = '' }: Argument<'notify'>): Answer<'notify'> {
    if (!this.#live) return false
    const call = this.#dispatcher.calls.find(claimedBy)
    if (call) call.counted = true
    this.#dispatcher.offers.visit(shard, unserved ? UNSERVED_DELAY_MS : 0)
    this.#arm()
    await this.#watch()
    return true
  }

  async noticeDeploy(): Answer<'noticeDeploy'> {
    const platform = this.#platform
    const trustedForMs = (): number => Math.max(this.#code.trustedUntil, this.#health.retryAt) - platform.now()
    const isProbing = this.#health.failure !== undefined && this.#dispatcher.calls.hasUnclaimed
    if (this.#live && !isProbing && (trustedForMs() <= 0 || this.#code.unknownDigest)) this.#askForCode()
    if (this.#asking)
      await within(platform, this.#asking.since + LONGEST_START_WAIT_MS - platform.now(), this.#asking.done)
    return { trustedForMs: this.#live ? Math.min(trustedForMs(), CODE_TRUSTED_MS) : CODE_TRUSTED_MS }
  }

  permit(text: string): Answer<'permit'> {
    const token = readCallToken(text)
    if (!this.#key || !token?.isSignedBy(this.#key)) return undefined
    const { callId } = token.claims
    const call = this.#dispatcher.calls.find(callId)
    if (call) this.#dispatcher.calls.hear(call, this.#platform.now())
    this.#arm()
    const config = call && this.#live
    return {
      sealKey: deriveKey(this.#key, callId),
      pools: config?.deployment.pools ?? [],
      fullFor: config && this.#dispatcher.interestIfFull(config),
    }
  }

  admit({ callId, requestId }: Argument<'admit'>): Answer<'admit'> {
    if (!this.#live) throw new Refusal('conflict', 'This endpoint has been deleted.')
    const { shard, name } = this.#dispatcher.calls.admit(callId, requestId)
    this.#health.pass('claim')
    this.#arm()
    return { shard, name }
  }

  async repair(): Answer<'repair'> {
    if (this.#live) await this.#dispatcher.survey(this.#live)
    this.#arm()
    const isBusy = this.#live ? !this.#dispatcher.isIdle : this.#config.value !== undefined
    if (!isBusy) this.#watched.value = undefined
    return isBusy
  }

  /**
   * Cloudflare charges a call to the object's newest request, and a call to the handler comes back here as a request.
   * So that this chain cannot deepen, offers are pulled and called for only while the alarm is the newest.
   */
  alarm(): Promise<void> {
    return handleAlarm(this.#host, this.#platform, async () => {
      const dispatcher = this.#dispatcher
      const requests = this.#requests++
      this.#inAlarm = true
      try {
        if (requests === 0 && this.#live) dispatcher.offers.visitAll()
        dispatcher.expireCalls()
        if (this.#callable) dispatcher.call(this.#callable)
        if (this.#callable) await dispatcher.pull(this.#callable)
        if (this.#callable && this.#requests === requests + 1) dispatcher.call(this.#callable)
        if (this.#live && this.#code.dueAt <= this.#platform.now()) this.#askForCode()
        if (this.#config.value?.removed) await this.#inTurn(() => this.#forgetIfRemoved())
        return this.#nextAt()
      } finally {
        this.#inAlarm = false
      }
    })
  }

  get #live(): Config | undefined {
    return this.#config.value?.removed ? undefined : this.#config.value
  }

  get #callable(): Config | undefined {
    return this.#code.unknownDigest ? undefined : this.#live
  }

  #nextAt(): number {
    const { calls } = this.#dispatcher
    const now = this.#platform.now()
    if (!this.#config.value) return Infinity
    if (!this.#live && calls.size === 0) return now
    // A restart would cut off the answer that is awaited, so an alarm stands behind it.
    const safeguard = calls.size > 0 || this.#code.unknownDigest ? now + CLAIM_WITHIN_MS : Infinity
    const askAt = this.#asking || !this.#live ? Infinity : this.#code.dueAt
    return Math.min(
      calls.nextDeadline,
      safeguard,
      askAt,
      this.#callable ? this.#dispatcher.nextAt(this.#callable) : Infinity,
    )
  }

  #arm(): void {
    if (!this.#inAlarm) wakeBy(this.#host, this.#nextAt(), this.#platform.now())
  }

  /** Has the sweep look in for as long as there is work, in case the alarm is lost. */
  async #watch(): Promise<void> {
    if (this.#watched.value) return
    await planEndpointCheck(this.#platform, this.#address)
    if (this.#config.value) this.#watched.value = true
  }

  /** Publishes the handler's code if it has changed. */
  #askForCode(): void {
    if (this.#asking) return
    const platform = this.#platform
    const since = platform.now()
    const ask = async (): Promise<void> => {
      const config = this.#live
      if (!config) return
      const manifest = await findManifest(platform, config.settings, this.#code.unknownDigest)
      if (manifest.digest === config.deployment.digest) return this.#health.pass('describe')
      const { deployment } = await publishManifest(platform, this.#address, manifest, config.deployment)
      const hasSamePools = String(deployment.pools) === String(config.deployment.pools)
      await this.#adopt({ ...config, deployment, previous: hasSamePools ? config.deployment : undefined })
    }
    const done = this.#inTurn(ask)
      .catch((error: unknown) => {
        if (!(error instanceof Refusal)) platform.logFault(error)
        const message = error instanceof Refusal ? error.message : "The endpoint's workflows could not be read."
        if (this.#live) this.#health.fail('describe', message, platform.now())
      })
      .then(() => {
        this.#asking = undefined
        this.#code.asked(since)
        this.#arm()
      })
    this.#asking = { since, done }
    platform.background(done)
  }

  /** Offers that it could not serve before, or that are older than the endpoint, are found by going to every Queue. */
  async #adopt(config: Config): Promise<Config> {
    this.#host.transact(() => {
      this.#config.value = config
      this.#health.pass('answer')
      this.#dispatcher.offers.visitAll()
      wakeBy(this.#host, this.#platform.now(), this.#platform.now())
    })
    await this.#watch()
    return config
  }

  async #forgetIfRemoved(): Promise<void> {
    if (!this.#config.value?.removed || this.#dispatcher.calls.size > 0) return
    this.#host.transact(() => {
      this.#config.value = undefined
      this.#watched.value = undefined
      this.#health.pass('answer')
    })
    this.#key = undefined
    await destroyIfEmpty(this.#host)
  }

  #inTurn<Result>(change: () => Promise<Result>): Promise<Result> {
    const result = this.#changes.then(change)
    this.#changes = result.catch(() => {})
    return result
  }
}
