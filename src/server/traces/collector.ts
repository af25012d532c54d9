/** The deployment's collector, from the variables that OpenTelemetry's specification names. */
import { Refusal } from '../../common/errors.ts'
import type { Platform } from '../platform/ports.ts'

type Variables = Platform['variables']

const PROTOCOLS = ['http/protobuf', 'http/json'] as const
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/
const HEADER_VALUE = /^[\t -~]*$/

export interface Collector {
  url: string
  protocol: (typeof PROTOCOLS)[number]
  headers: Record<string, string>
  resource: Record<string, string>
}

/** The variable for traces wins over the general one. An empty one counts as unset. */
function setting(variables: Variables, suffix: string): [name: string, value: string] | undefined {
  for (const name of [`OTEL_EXPORTER_OTLP_TRACES_${suffix}`, `OTEL_EXPORTER_OTLP_${suffix}`]) {
    const value = variables[name]?.trim()
    if (value) return [name, value]
  }
  return undefined
}

export const hasCollector = ({ variables }: Platform): boolean => setting(variables, 'ENDPOINT') !== undefined

/** It quotes no value, since an address or a header may hold a secret. */
const refusal = (name: string, rule: string): Refusal => new Refusal('bad_request', `${name} ${rule}.`)

function urlOf([name, value]: [string, string]): string {
  const url = URL.canParse(value) ? new URL(value) : undefined
  if (!url || !/^https?:$/.test(url.protocol))
    throw refusal(name, 'must be an address that begins with https:// or http://')
  if (url.username || url.password)
    throw refusal(name, 'must hold no user name or password. Use OTEL_EXPORTER_OTLP_HEADERS')
  if (name === 'OTEL_EXPORTER_OTLP_ENDPOINT') url.pathname = url.pathname.replace(/\/?$/, '/v1/traces')
  return url.href
}

/** `a=1,b=x%20y`, as in W3C Baggage. */
function pairsOf(name: string, text = ''): [string, string][] {
  const members = text.split(',').filter((member) => member.trim())
  return members.map((member, index) => {
    const [, key, value = ''] = /^([^=]*)=(.*)$/s.exec(member) ?? []
    if (!key?.trim()) throw refusal(name, `must be name=value pairs with commas between them; pair ${index + 1} is not`)
    try {
      return [key.trim(), decodeURIComponent(value.trim())]
    } catch {
      throw refusal(name, `has a % that begins no escape in pair ${index + 1}. Write %25 for it`)
    }
  })
}

function headersOf([name, text]: [string, string]): Record<string, string> {
  const pairs = pairsOf(name, text)
  const bad = pairs.findIndex(([key, value]) => !HEADER_NAME.test(key) || !HEADER_VALUE.test(value))
  if (bad >= 0) throw refusal(name, `has a character that no header may hold in pair ${bad + 1}`)
  return Object.fromEntries(pairs.map(([key, value]) => [key.toLowerCase(), value]))
}

/** Nothing if none is set. Throws a `Refusal` that names a variable which is wrong. */
export function collectorOf({ variables }: Pick<Platform, 'variables'>): Collector | undefined {
  const endpoint = setting(variables, 'ENDPOINT')
  if (!endpoint) return undefined
  const [protocolName = '', asked = PROTOCOLS[0]] = setting(variables, 'PROTOCOL') ?? []
  const protocol = PROTOCOLS.find((known) => known === asked.toLowerCase())
  if (!protocol) throw refusal(protocolName, `must be ${PROTOCOLS.join(' or ')}`)
  const headers = setting(variables, 'HEADERS')
  const resource = Object.fromEntries(pairsOf('OTEL_RESOURCE_ATTRIBUTES', variables.OTEL_RESOURCE_ATTRIBUTES))
  resource['service.name'] = variables.OTEL_SERVICE_NAME?.trim() || resource['service.name'] || 'stepward'
  return { url: urlOf(endpoint), protocol, headers: headers ? headersOf(headers) : {}, resource }
}
