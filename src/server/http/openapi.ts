import answers from '../../../schemas/answers.schema.json' with { type: 'json' }
import definition from '../../../schemas/definition.schema.json' with { type: 'json' }
import requests from '../../../schemas/requests.schema.json' with { type: 'json' }
import type { JsonObject } from '../../common/json-types.ts'
import type { OpenApi } from '../../wire/generated.ts'
import { fullPath, PATH_PARAMETER } from '../../wire/routes.ts'
import { TAG_PARAMETER } from '../../wire/tags.ts'
import { describeScopes } from './auth.ts'
import type { LimitHandling, Route } from './route.ts'
import { propertiesOf } from './shape.ts'

const COMPONENTS = '#/components/schemas/'

/** Points a schema's references at the document's components, whose names take `prefix`. */
function withComponentRefs<Schema>(schema: Schema, prefix = ''): Schema {
  const text = JSON.stringify(schema)
    .replaceAll('"$ref":"definition.schema.json#/$defs/', `"$ref":"${COMPONENTS}Definition.`)
    .replaceAll(/"\$ref":"[a-z.]*#\/\$defs\//g, `"$ref":"${COMPONENTS}${prefix}`)
  return JSON.parse(text)
}

function componentSchemas(): Record<string, unknown> {
  const { $defs, $schema: _dialect, $id: _id, ...document } = withComponentRefs(definition, 'Definition.')
  const parts = Object.entries($defs).map(([name, schema]) => [`Definition.${name}`, schema])
  const named = { ...withComponentRefs(requests.$defs), ...withComponentRefs(answers.$defs) }
  return { ...named, DefinitionRequest: document, ...Object.fromEntries(parts) }
}

const SECURITY_SCHEMES = {
  key: { type: 'http', scheme: 'bearer' },
  token: { type: 'apiKey', in: 'query', name: 'token', description: 'A run token. It also works as a bearer.' },
}

const jsonOf = (name: string) => ({ 'application/json': { schema: { $ref: COMPONENTS + name } } })

const LIMITED_KEY: Record<LimitHandling, string> = {
  hides: "What is beyond a key's definitions or pools does not exist for it.",
  refuses: "What is beyond a key's definitions or pools is refused.",
  unaffected: "A key's definitions and pools make no difference.",
}

function describeAccess({ access, alsoNeeds, limits, tokens }: Route): string {
  if (access === 'open') return 'Needs no API key.'
  if (access === 'deployment') return "Needs the deployment's admin key."
  const limited = limits ? LIMITED_KEY[limits] : 'Closed to a key that is limited to definitions or pools.'
  const byToken = tokens
    ? ` A run token that allows ${tokens.join(' or ')} may call it too, and sees a run as a RunProgress.`
    : ''
  return `Needs ${describeScopes(access, alsoNeeds)}. ${limited}${byToken}`
}

function queryParameterOf(name: string, schema: JsonObject): unknown {
  if (name !== 'tags') return { name, in: 'query', schema, explode: schema.anyOf && false }
  // The members of an exploded object are parameters by themselves.
  const propertyNames = { pattern: `^${TAG_PARAMETER.replace('.', '\\.')}` }
  return { name, in: 'query', explode: true, schema: { ...schema, propertyNames } }
}

function parametersOf({ path, query = 'ProjectQuery', access }: Route): unknown[] {
  const inPath = [...path.matchAll(PATH_PARAMETER)].map(([, name = '']) => name)
  const inQuery = access === 'open' ? [] : [...propertiesOf(query)].filter(([name]) => !inPath.includes(name))
  return [
    ...inPath.map((name) => ({ name, in: 'path', required: true, schema: propertiesOf('PathParameters').get(name) })),
    ...inQuery.map(([name, schema]) => queryParameterOf(name, schema)),
  ]
}

/** A missing body counts as `{}`, so one is required wherever that would be refused. */
function requestBodyOf({ body, needsBody }: Route): unknown {
  if (!body) return undefined
  const schema = body === 'DefinitionRequest' ? definition : requests.$defs[body]
  return { required: needsBody ?? 'required' in schema, content: jsonOf(body) }
}

function operationOf(route: Route): unknown {
  const stream = route.streams && { 'text/event-stream': { schema: { type: 'string' } } }
  const answer = route.text ? { 'text/plain': { schema: { $ref: COMPONENTS + route.answer } } } : jsonOf(route.answer)
  return {
    operationId: route.name,
    summary: route.summary,
    description: describeAccess(route),
    security: route.access === 'open' ? [] : [{ key: [] }, ...(route.tokens ? [{ token: [] }] : [])],
    parameters: parametersOf(route),
    requestBody: requestBodyOf(route),
    responses: {
      200: { description: 'Success', content: { ...answer, ...stream } },
      204: route.streams && { description: 'The run has ended, and the reader has had every server-sent event' },
      default: { description: 'A refusal or a fault', content: jsonOf('Error') },
    },
  }
}

export function describeApi(routes: readonly Route[]): OpenApi {
  const paths: Record<string, Record<string, unknown>> = {}
  for (const route of routes) {
    const path = fullPath(route).replaceAll(PATH_PARAMETER, '{$1}')
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route) }
  }
  const document = {
    openapi: '3.1.0',
    info: { title: 'Stepward', version: '1', description: 'A durable workflow engine on Cloudflare Durable Objects.' },
    servers: [{ url: '/' }],
    paths: paths as JsonObject,
    components: { securitySchemes: SECURITY_SCHEMES, schemas: componentSchemas() },
  }
  return document
}
