/** Each function reads a command-line option, or stops the program with a message. */
import { PROFILES, type Profile } from '../../src/testing/memory/distance.ts'

function refuse(name: string, rule: string, value: string): never {
  console.error(`--${name} must be ${rule}; got ${JSON.stringify(value)}`)
  process.exit(2)
}

export function wholeNumber<Name extends string>(values: Record<NoInfer<Name>, string>, name: Name): number {
  if (/^\d{1,9}$/.test(values[name])) return Number(values[name])
  return refuse(name, 'a whole number under 1000000000', values[name])
}

export function profileOf(value: string | undefined): Profile | undefined {
  if (value === undefined || Object.hasOwn(PROFILES, value)) return value as Profile | undefined
  return refuse('profile', `one of ${Object.keys(PROFILES).join(', ')}`, value)
}
