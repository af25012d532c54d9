/** What `stepward deploy` checks in a wrangler config, and what it adds for the upload. */
import { rmSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import type { Unstable_RawConfig as RawConfig } from 'wrangler'
import { OBJECT_KINDS } from '../local/engine.ts'
import {
  hasEngine,
  KV_BINDING,
  loadWrangler,
  type WranglerConfig,
  type WranglerTarget,
} from '../local/wrangler-config.ts'
import { messageOf } from '../sdk/errors.ts'
import { type Placement, readPlacement } from '../wire/deployment.ts'
import { InputError } from './failure.ts'
import { note, warn } from './terminal.ts'

export const SECRET = 'STEPWARD_ADMIN_KEY'

const readRaw = ({ config }: WranglerTarget) =>
  loadWrangler().experimental_readRawConfig({ config }, { useRedirectIfAvailable: true })

/** Refuses variables that must not be deployed. */
export function checkVariables({ vars, configPath, targetEnvironment }: WranglerConfig): Placement {
  const refuse = (message: string): never => {
    throw new InputError(message, { file: configPath })
  }
  // A variable would replace the secret of the same name, and show the key to everyone who can see the Worker.
  if (Object.hasOwn(vars, SECRET)) {
    const advice = `Remove it, and keep a new key as a secret: npx wrangler secret put ${SECRET}`
    refuse(`${SECRET} is under [vars], which are plain text. ${advice}`)
  }
  const atTop = readRaw({ config: configPath }).rawConfig.vars?.STEPWARD_JURISDICTION
  if (atTop && !Object.hasOwn(vars, 'STEPWARD_JURISDICTION')) {
    const advice = `Set it under [env.${targetEnvironment}.vars] too, to "" for none.`
    refuse(`STEPWARD_JURISDICTION is under [vars], which an environment does not inherit. ${advice}`)
  }
  try {
    return readPlacement(vars)
  } catch (error) {
    return refuse(messageOf(error))
  }
}

/**
 * Runs `upload` with the path of a config that has all that the engine needs. An `[env.x]` section inherits no bindings,
 * and a config that says nothing of logs turns them off. The user's file is left alone: a copy lies beside it meanwhile.
 */
export function withCompleteConfig<Result>(
  config: WranglerConfig,
  target: WranglerTarget,
  upload: (path: string | undefined) => Result,
): Result {
  const { rawConfig, configPath, redirected } = readRaw(target)
  if (!configPath || !hasEngine(config)) return upload(target.config)
  const section = rawConfig.env?.[config.targetEnvironment ?? ''] ?? rawConfig
  const added = [addObjects(section, rawConfig), addKv(section), addLogs(section, config)].filter(Boolean).join('; ')
  if (!added) return upload(target.config)
  if (redirected) {
    warn(`A build tool made this config, so it is deployed as it is. It lacks: ${added}.`)
    return upload(target.config)
  }
  note(`Added for this deploy, since ${basename(configPath)} lacks it: ${added}.`)
  const copy = join(dirname(configPath), `.stepward-deploy-${process.pid}.json`)
  // Ctrl-C reaches wrangler too, which then fails. Without a listener it would end this process before the copy is gone.
  const outlive = (): void => {}
  process.on('SIGINT', outlive)
  try {
    writeFileSync(copy, JSON.stringify(rawConfig), { mode: 0o600 })
    return upload(copy)
  } finally {
    rmSync(copy, { force: true })
    process.off('SIGINT', outlive)
  }
}

type Section = Pick<RawConfig, 'durable_objects' | 'kv_namespaces' | 'observability'>

function addObjects(section: Section, top: Section): string | undefined {
  const own = section.durable_objects?.bindings ?? []
  const isMissing = (name: string): boolean =>
    OBJECT_KINDS.some((kind) => kind === name) && !own.some((binding) => binding.name === name)
  const missing = top.durable_objects?.bindings?.filter(({ name }) => isMissing(name)) ?? []
  if (missing.length === 0) return undefined
  section.durable_objects = { ...section.durable_objects, bindings: [...own, ...missing] }
  return "the engine's Durable Object bindings"
}

/** With no id, so that wrangler makes this Worker a namespace of its own. */
function addKv(section: Section): string | undefined {
  const own = section.kv_namespaces ?? []
  if (own.some(({ binding }) => binding === KV_BINDING)) return undefined
  section.kv_namespaces = [...own, { binding: KV_BINDING }]
  return `the KV binding ${KV_BINDING}`
}

/** Run tokens, approval links and some webhooks' secrets are in query strings. What the config says outright stays. */
function addLogs(section: Section, { observability: given }: WranglerConfig): string | undefined {
  const isOn = !given || given.enabled || given.logs?.enabled || given.traces?.enabled
  if (!isOn) return undefined
  if (given?.redact_query_string === false)
    warn('observability.redact_query_string is false, so run tokens and approval links can end up in the logs.')
  if (given?.redact_query_string !== undefined) return undefined
  section.observability = {
    ...(given ?? { enabled: true, logs: { invocation_logs: false } }),
    redact_query_string: true,
  }
  return given ? 'observability.redact_query_string' : '[observability], for logs without query strings'
}
