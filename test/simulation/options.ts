/** Reads a command-line option, or stops the program with a message. */
export function wholeNumber<Name extends string>(values: Record<NoInfer<Name>, string>, name: Name): number {
  if (/^\d{1,9}$/.test(values[name])) return Number(values[name])
  console.error(`--${name} must be a whole number under 1000000000; got ${JSON.stringify(values[name])}`)
  process.exit(2)
}
