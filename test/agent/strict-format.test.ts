import { Ajv } from 'ajv'
import { defineTransport } from 'stepward/agent'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { APIS, anthropic, serve, whole } from './provider-server.ts'
import { answering, ask, codeOf, inNode } from './support.ts'

/** OpenAI's published rules for a strict schema. */
function expectStrict(schema) {
  for (const keyword of ['oneOf', 'allOf', 'not', 'default', 'propertyNames'])
    expect(schema).not.toHaveProperty(keyword)
  expect(schema.type ?? schema.anyOf ?? schema.$ref).toBeDefined()
  expect(schema.format).not.toBe('uri')
  if (schema.$ref) expect(Object.keys(schema)).toEqual(['$ref'])
  if ([schema.type].flat().includes('object')) {
    expect([schema.additionalProperties, schema.required]).toEqual([false, Object.keys(schema.properties)])
  }
  const parts = [schema.properties, schema.definitions, schema.anyOf, schema.items && [schema.items]]
  for (const part of parts.flatMap((group) => Object.values(group ?? {}))) expectStrict(part)
}

const topic = z.object({
  title: z.string(),
  get parts() {
    return z.array(topic).optional()
  },
})
const ticket = z.object({
  note: z.string().optional(),
  owner: z.string().nullish(),
  priority: z.enum(['low', 'high']).default('low'),
  customer: z.object({ site: z.url().optional(), address: z.object({ city: z.string() }).optional() }),
  actions: z.array(
    z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('refund'), amount: z.number().optional() }),
      z.object({ kind: z.literal('credit'), amount: z.number().nullable() }),
    ]),
  ),
  topic: topic.describe('What it is about'),
})

describe.each(APIS)('$name', (api) => {
  async function askFor(schema, answer, id = 'answer') {
    const text = JSON.stringify(answer)
    const { server, provider } = await serve(api, ({ send, response }) => {
      for (const event of server.requests[0].tools ? [...api.start, ...api.jsonTool(text)] : whole(api, text))
        send(event)
      response.end()
    })
    const transport = defineTransport({ id, schema })
    const value = await inNode({ model: { provider, transports: [transport] } }, (context) =>
      ask(context, { transport }),
    )
    return { value, format: api.formatOf(server.requests[0]) }
  }

  test('nested objects, optional fields, unions and recursion go as a strict schema, and come back as declared', async () => {
    const answer = {
      note: null,
      owner: null,
      priority: null,
      customer: { site: null, address: { city: 'Oslo' } },
      actions: [
        { kind: 'refund', amount: null },
        { kind: 'credit', amount: null },
      ],
      topic: { title: 'a', parts: [{ title: 'b', parts: null }] },
    }
    const { value, format } = await askFor(ticket, answer, 'support.ticket v2')
    expectStrict(format.schema)
    if (api !== anthropic) expect(format).toMatchObject({ strict: true, name: 'support_ticket_v2' })
    const fits = new Ajv({ strict: false }).compile(format.schema)
    expect([fits(answer), fits({ ...answer, customer: null })]).toEqual([true, false])
    expect(value).toStrictEqual({
      owner: null,
      priority: 'low',
      customer: { address: { city: 'Oslo' } },
      actions: [{ kind: 'refund' }, { kind: 'credit', amount: null }],
      topic: { title: 'a', parts: [{ title: 'b' }] },
    })
  })

  test('a schema that refers to its own root is strict too', async () => {
    const { value, format } = await askFor(topic, { title: 'a', parts: [{ title: 'b', parts: null }] })
    expectStrict(format.schema)
    expect(value).toStrictEqual({ title: 'a', parts: [{ title: 'b' }] })
  })

  const json = api === anthropic ? undefined : { type: 'json_object' }

  test.each([
    {
      name: 'a record',
      schema: z.object({ n: z.record(z.string(), z.number()) }),
      answer: { n: { a: 1 } },
      format: json,
    },
    { name: 'an open object', schema: z.looseObject({ a: z.number() }), answer: { a: 1, b: 2 }, format: json },
    { name: 'any value', schema: z.object({ a: z.unknown() }), answer: { a: [null] }, format: json },
    {
      name: 'a tuple',
      schema: z.object({ a: z.tuple([z.number(), z.string()]) }),
      answer: { a: [1, 'b'] },
      format: json,
    },
    { name: 'a union', schema: z.union([z.object({ a: z.number() }), z.object({})]), answer: { a: 1 }, format: json },
    { name: 'an array', schema: z.array(z.string()), answer: ['a'], format: undefined },
  ])('$name, which strict mode cannot say, is asked for in words', async ({ schema, answer, format }) => {
    expect(await askFor(schema, answer)).toEqual({ value: answer, format })
  })
})

test('null in a required field is still refused', async () => {
  const transport = defineTransport({ id: 'count', schema: z.object({ n: z.number() }) })
  const model = { provider: answering('{"n":null}'), transports: [transport] }
  expect(await codeOf(inNode({ model }, (context) => ask(context, { transport })))).toBe('MODEL_OUTPUT')
})
