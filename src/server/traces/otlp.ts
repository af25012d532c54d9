/** The messages of OTLP that are used here, as its JSON encoding spells them: ids in hex, and 64-bit integers as text. */
import { clip } from '../../common/json.ts'
import type { Json } from '../../common/json-types.ts'
import { writeJson } from '../../common/packed.ts'

const MAX_KEY_CHARS = 200
const MAX_VALUE_CHARS = 2_000

export type AnyValue = { stringValue: string } | { boolValue: boolean } | { intValue: string } | { doubleValue: number }

export interface KeyValue {
  key: string
  value: AnyValue
}

export const SPAN_KIND = { internal: 1, client: 3 } as const
export const STATUS_ERROR = 2

export interface OtlpSpan {
  traceId: string
  spanId: string
  parentSpanId?: string
  name: string
  kind: number
  startTimeUnixNano: string
  endTimeUnixNano: string
  attributes: KeyValue[]
  droppedAttributesCount?: number
  status?: { message?: string; code: number }
}

export interface ExportRequest {
  resourceSpans: {
    resource: { attributes: KeyValue[] }
    scopeSpans: { scope: { name: string }; spans: OtlpSpan[] }[]
  }[]
}

/** An array or an object goes as its JSON, which every backend can show. */
function anyValueOf(value: Json): AnyValue {
  if (typeof value === 'boolean') return { boolValue: value }
  if (typeof value === 'number')
    return Number.isSafeInteger(value) ? { intValue: String(value) } : { doubleValue: value }
  return { stringValue: clip(typeof value === 'string' ? value : writeJson(value), MAX_VALUE_CHARS) }
}

export function keyValuesOf(attributes: Record<string, Json | undefined>): KeyValue[] {
  return Object.entries(attributes).flatMap(([key, value]) =>
    key === '' || value === undefined || value === null
      ? []
      : [{ key: clip(key, MAX_KEY_CHARS), value: anyValueOf(value) }],
  )
}

export function exportRequestOf(resource: Record<string, string>, spans: OtlpSpan[]): ExportRequest {
  const scopeSpans = [{ scope: { name: 'stepward' }, spans }]
  return { resourceSpans: [{ resource: { attributes: keyValuesOf(resource) }, scopeSpans }] }
}
