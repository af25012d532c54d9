import { existsSync, readFileSync, realpathSync } from 'node:fs'
import { join } from 'node:path'
import { PACKAGE_ROOT } from './package.ts'
import { requireFor } from './tools.ts'

export const CONFIG_FILES = ['wrangler.json', 'wrangler.jsonc', 'wrangler.toml']

export const KV_BINDING = 'DEFINITIONS'

/** The package's default export is the engine with no workflows in it. This finds a line that imports or re-exports it. */
const USES_ENGINE_ALONE =
  /^\s*(export\s*\{[^}]*\bdefault\b[^}]*\}|import\s+(?!type\b)\w[^'"]*)\s*from\s*['"]stepward\/server['"]/m

/** Wrangler's flags of the same names. */
export interface WranglerTarget {
  config?: string
  env?: string
}

export type WranglerConfig = import('wrangler').Unstable_Config

export function loadWrangler(): typeof import('wrangler') {
  return requireFor('wrangler')('wrangler')
}

export function readWranglerConfig({ config, env }: WranglerTarget): WranglerConfig {
  return loadWrangler().unstable_readConfig({ config, env }, { hideWarnings: true })
}

/** An environment has the classes that the config declares, although it inherits none of their bindings. */
export function hasEngine({ durable_objects, exports, migrations }: WranglerConfig): boolean {
  const classes = [
    ...durable_objects.bindings.filter((binding) => !binding.script_name).map(({ name }) => name),
    ...Object.keys(exports),
    ...migrations.flatMap(({ new_sqlite_classes = [] }) => new_sqlite_classes),
  ]
  return classes.includes('Run') && classes.includes('Registry')
}

/** Whether the Worker is the engine together with code of the project's own. */
export function holdsOwnCode(config: WranglerConfig): boolean {
  const { main } = config
  if (!main || !hasEngine(config)) return false
  const isBuilt = existsSync(main)
  if ((isBuilt ? realpathSync(main) : main) === join(PACKAGE_ROOT, 'dist/server.js')) return false
  // A custom build may not have made the file yet.
  return !isBuilt || !USES_ENGINE_ALONE.test(readFileSync(main, 'utf8'))
}
