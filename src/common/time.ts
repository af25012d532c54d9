/** The last instant that RFC 3339 can write. */
export const END_OF_TIME = 253_402_300_799_999

export function timestamp(atMs: number): string {
  return new Date(Math.min(atMs, END_OF_TIME)).toISOString()
}

/** What happened this long after something else by one machine's clock did so by any. */
export const CLOCKS_AGREE_WITHIN_MS = 60_000
