/** OTLP's binary encoding. The field numbers are those of opentelemetry-proto's trace, common and resource messages. */
import { hexToBytes, utf8ToBytes } from '@noble/hashes/utils.js'
import type { AnyValue, ExportRequest, KeyValue, OtlpSpan } from './otlp.ts'

const WIRE_TYPE = { varint: 0, fixed64: 1, delimited: 2 } as const

/** Bytes that are joined only once, at the end. */
interface Encoded {
  size: number
  parts: (ArrayLike<number> | Encoded)[]
}

type Field = Encoded | undefined

function joined(parts: Encoded['parts']): Encoded {
  return { size: parts.reduce((sum, part) => sum + ('size' in part ? part.size : part.length), 0), parts }
}

function varint(value: number | bigint): number[] {
  const bytes: number[] = []
  let rest = BigInt.asUintN(64, BigInt(value))
  for (; rest > 0x7fn; rest >>= 7n) bytes.push(Number(rest & 0x7fn) | 0x80)
  return [...bytes, Number(rest)]
}

/** Every field here has a number under 16, and so a tag of one byte. */
const tag = (number: number, type: keyof typeof WIRE_TYPE): number[] => [(number << 3) | WIRE_TYPE[type]]

const integer = (number: number, value?: number | bigint): Field =>
  value === undefined ? undefined : joined([tag(number, 'varint'), varint(value)])

function fixed(number: number, write: (view: DataView) => void): Field {
  const bytes = new Uint8Array(8)
  write(new DataView(bytes.buffer))
  return joined([tag(number, 'fixed64'), bytes])
}

const delimited = (number: number, content: Encoded): Encoded =>
  joined([tag(number, 'delimited'), varint(content.size), content])

const text = (number: number, value?: string): Field =>
  value === undefined ? undefined : delimited(number, joined([utf8ToBytes(value)]))

const id = (number: number, hex?: string): Field =>
  hex === undefined ? undefined : delimited(number, joined([hexToBytes(hex)]))

const time = (number: number, nanos: string): Field =>
  fixed(number, (view) => view.setBigUint64(0, BigInt(nanos), true))

const message = (number: number, fields: Field[]): Encoded =>
  delimited(number, joined(fields.filter((field) => field !== undefined)))

function anyValue(value: AnyValue): Field {
  if ('stringValue' in value) return text(1, value.stringValue)
  if ('boolValue' in value) return integer(2, Number(value.boolValue))
  if ('intValue' in value) return integer(3, BigInt(value.intValue))
  return fixed(4, (view) => view.setFloat64(0, value.doubleValue, true))
}

const attributes = (number: number, list: KeyValue[]): Field[] =>
  list.map(({ key, value }) => message(number, [text(1, key), message(2, [anyValue(value)])]))

const spanFields = ({ status, ...span }: OtlpSpan): Field[] => [
  id(1, span.traceId),
  id(2, span.spanId),
  id(4, span.parentSpanId),
  text(5, span.name),
  integer(6, span.kind),
  time(7, span.startTimeUnixNano),
  time(8, span.endTimeUnixNano),
  ...attributes(9, span.attributes),
  integer(10, span.droppedAttributesCount),
  status && message(15, [text(2, status.message), integer(3, status.code)]),
]

/** Returns where the bytes end. */
function copy(encoded: Encoded, into: Uint8Array, start: number): number {
  let at = start
  for (const part of encoded.parts) {
    if ('size' in part) at = copy(part, into, at)
    else {
      into.set(part, at)
      at += part.length
    }
  }
  return at
}

export function encodeProtobuf({ resourceSpans }: ExportRequest): Uint8Array {
  const request = resourceSpans.map(({ resource, scopeSpans }) =>
    message(1, [
      message(1, attributes(1, resource.attributes)),
      ...scopeSpans.map(({ scope, spans }) =>
        message(2, [message(1, [text(1, scope.name)]), ...spans.map((span) => message(2, spanFields(span)))]),
      ),
    ]),
  )
  const encoded = joined(request)
  const bytes = new Uint8Array(encoded.size)
  copy(encoded, bytes, 0)
  return bytes
}
