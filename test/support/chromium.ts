import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable']
const MAC_CHROME = '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome'

const onPath = (process.env.PATH ?? '').split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)))

/** Browser tests use `describe.skipIf(!CHROMIUM)`. */
export const CHROMIUM = process.env.CHROMIUM_PATH || [...onPath, MAC_CHROME].find((path) => existsSync(path))

/** Vitest's global set-up. Skipped browser tests are announced after the results, and in CI they are a failure. */
export function setup() {
  if (CHROMIUM) return undefined
  const missing = 'No Chromium was found. Install it, or set CHROMIUM_PATH to a Chrome or Chromium binary.'
  if (process.env.REQUIRE_CHROMIUM) throw new Error(missing)
  return () => console.warn(`\nWARNING: THE DASHBOARD'S BROWSER TESTS WERE SKIPPED.\n${missing}\n`)
}
