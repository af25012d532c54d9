import { createRequire } from 'node:module'

// The package exports only encoders. Later versions of it no longer have the decoder that protobufjs generated.
const { opentelemetry } = createRequire(import.meta.url)('@opentelemetry/otlp-transformer/build/src/generated/root.js')
const { ExportTraceServiceRequest } = opentelemetry.proto.collector.trace.v1

const hex = (base64) => base64 && Buffer.from(base64, 'base64').toString('hex')

/** A request in either encoding, as OTLP's JSON spells it. OpenTelemetry's own code decodes the binary one. */
export function decodeRequest(contentType, bytes) {
  if (contentType === 'application/json') return JSON.parse(Buffer.from(bytes).toString())
  const decoded = ExportTraceServiceRequest.decode(bytes)
  const request = ExportTraceServiceRequest.toObject(decoded, { longs: String, bytes: String })
  for (const span of request.resourceSpans[0].scopeSpans[0].spans ?? [])
    for (const id of ['traceId', 'spanId', 'parentSpanId']) if (span[id]) span[id] = hex(span[id])
  return request
}

const plain = (attributes) =>
  Object.fromEntries(
    attributes.map(({ key, value }) => [key, 'intValue' in value ? Number(value.intValue) : Object.values(value)[0]]),
  )

/** Its spans, each with its own and its resource's attributes as plain objects. */
export function spansOf({ resourceSpans: [{ resource, scopeSpans }] }) {
  return (scopeSpans[0].spans ?? []).map((span) => ({
    ...span,
    attributes: plain(span.attributes),
    resource: plain(resource.attributes),
  }))
}

/** For each span, the names from the topmost one down to it. */
export function pathsOf(spans) {
  const byId = new Map(spans.map((span) => [span.spanId, span]))
  const pathOf = ({ name, parentSpanId }) =>
    parentSpanId ? `${byId.has(parentSpanId) ? pathOf(byId.get(parentSpanId)) : parentSpanId} > ${name}` : name
  return spans.map(pathOf).sort()
}
