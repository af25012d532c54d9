/** Programs from outside npm that some tests need. */
import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'

/** `<NAME>_PATH`, or the first of the commands on the path, or else of the other places. */
export function findProgram(name: string, commands: string[], places: string[] = []): string | undefined {
  const onPath = (process.env.PATH ?? '').split(delimiter).flatMap((folder) => commands.map((one) => join(folder, one)))
  return process.env[`${name.toUpperCase()}_PATH`] || [...onPath, ...places].find((path) => existsSync(path))
}

/** A global set-up for Vitest. Skipped tests are announced after the results, and in CI they are a failure. */
export function announceIfMissing(name: string, path: string | undefined, tests: string) {
  if (path) return undefined
  const missing = `No ${name} was found. Install it, or set ${name.toUpperCase()}_PATH to its binary.`
  if (process.env[`REQUIRE_${name.toUpperCase()}`]) throw new Error(missing)
  return () => console.warn(`\nWARNING: ${tests} WERE SKIPPED.\n${missing}\n`)
}
