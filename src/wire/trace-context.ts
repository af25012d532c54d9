/** The `traceparent` of W3C Trace Context. */
import { fingerprint } from '../common/hash.ts'

export interface TraceContext {
  traceId: string
  spanId: string
  sampled: boolean
}

const TRACEPARENT = /^(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(-[^,]*)?$/

/** Nothing for a malformed one, which is to be ignored. A later version may have more fields. */
export function parseTraceparent(header: string | null | undefined): TraceContext | undefined {
  const [, version, traceId, spanId, flags = '', more] = TRACEPARENT.exec(header ?? '') ?? []
  if (!traceId || !spanId || (version === '00' && more)) return undefined
  return { traceId, spanId, sampled: (Number.parseInt(flags, 16) & 1) === 1 }
}

export function formatTraceparent({ traceId, spanId, sampled }: TraceContext): string {
  return `00-${traceId}-${spanId}-${sampled ? '01' : '00'}`
}

/** The span of a step from code's first attempt, which may begin before the engine has heard of it. */
export const spanOfCodeStep = (bodySpanId: string, name: string): string => fingerprint(bodySpanId, name).slice(0, 16)
