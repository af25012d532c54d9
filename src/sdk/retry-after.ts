function headerOf(headers: object, name: string): string {
  if ('get' in headers && typeof headers.get === 'function') return String(headers.get(name) ?? '')
  return String(Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1] ?? '')
}

/** The wait that a `Headers` or a plain object of them asks for, in milliseconds, in seconds or as a date; else 0. */
export function retryAfterMsOf(headers: unknown, nowMs: number): number {
  if (typeof headers !== 'object' || headers === null) return 0
  const after = headerOf(headers, 'retry-after')
  // The sender's own clock, if it gives it, is the one that its date is meant by.
  const untilDateMs = (): number => Date.parse(after) - (Date.parse(headerOf(headers, 'date')) || nowMs)
  const delayMs =
    Number(headerOf(headers, 'retry-after-ms')) || (Number.isNaN(Number(after)) ? untilDateMs() : Number(after) * 1000)
  return Math.max(delayMs || 0, 0)
}
