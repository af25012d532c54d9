import type { StandardJSONSchemaV1 } from '@standard-schema/spec'
import { snapshot } from '../copies.ts'
import { AgentError, kindOf, quote } from '../errors.ts'
import { checkSchema, conform } from '../schema.ts'
import { dropUnsetFields } from './strict-format.ts'
import type { Message, ModelInput, ResponseFormat, Transport } from './types.ts'

const ROLES: readonly unknown[] = ['system', 'user', 'assistant']

/** Lets the compiler infer a transport's output from its schema, and its input from `encode`. */
export function defineTransport<Output, Input = ModelInput>(
  transport: Transport<Output, Input>,
): Transport<Output, Input> {
  return transport
}

export function toMessages(input: unknown): Message[] {
  if (typeof input === 'string') return [{ role: 'user', content: input }]
  const refuse = (found: string): never => {
    const message = `A model's input must be a string or an array of { role, content } with text content, but ${found}.`
    throw new AgentError('INVALID_ARGUMENT', message)
  }
  if (!Array.isArray(input)) return refuse(`is ${kindOf(input)}`)
  return input.map((message: Message, index) =>
    ROLES.includes(message?.role) && typeof message.content === 'string'
      ? { role: message.role, content: message.content }
      : refuse(`input[${index}] has role ${quote(message?.role)} and ${kindOf(message?.content)} content`),
  )
}

/** A transport as it was when its model was installed. */
export class InstalledTransport {
  readonly id: string
  /** The app's own object, kept only to recognise it in a call. */
  readonly source: object
  readonly responseFormat: ResponseFormat | undefined
  readonly #schema: Transport['schema']
  readonly #system: string
  readonly #encode: ((input: never) => ModelInput) | undefined
  readonly #decode: (text: string) => unknown

  constructor(transport: Transport<unknown, never>) {
    checkSchema(`The schema of transport ${quote(transport.id)}`, transport.schema)
    this.id = transport.id
    this.source = transport
    this.#schema = transport.schema
    this.#encode = transport.encode?.bind(transport)
    this.#decode = transport.decode?.bind(transport) ?? ((text) => readJson(text, this.responseFormat?.schema))
    const system = transport.instructions ? [transport.instructions] : []
    if (!transport.decode) {
      const schema = snapshot(transport.jsonSchema) ?? deriveJsonSchema(transport.schema)
      this.responseFormat = { type: 'json', name: transport.id, schema }
      // Said in words too, since many providers ignore a response format's schema.
      system.push(
        schema ? `Answer only with JSON that fits this schema: ${JSON.stringify(schema)}` : 'Answer only with JSON.',
      )
    }
    this.#system = system.join('\n\n')
  }

  encode(input: unknown): Message[] {
    const messages = toMessages(this.#encode ? this.#encode(input as never) : input)
    return this.#system ? [{ role: 'system', content: this.#system }, ...messages] : messages
  }

  async decode(text: string): Promise<unknown> {
    const subject = `The model's answer for transport ${quote(this.id)}`
    let decoded: unknown
    try {
      decoded = await this.#decode(text)
    } catch (cause) {
      const reason = cause instanceof Error ? cause.message : String(cause)
      throw new AgentError('MODEL_OUTPUT', `${subject} cannot be decoded: ${reason}`, { cause })
    }
    return conform(this.#schema, decoded, 'MODEL_OUTPUT', subject)
  }
}

function readJson(text: string, schema: ResponseFormat['schema']): unknown {
  const trimmed = text.trim()
  const value: unknown = JSON.parse(/^```(?:json)?(.*)```$/is.exec(trimmed)?.[1] ?? trimmed)
  return schema ? dropUnsetFields(value, schema) : value
}

function deriveJsonSchema(schema: Transport['schema']): Record<string, unknown> | undefined {
  const standard: Partial<StandardJSONSchemaV1.Props> = schema['~standard']
  try {
    return standard.jsonSchema?.input({ target: 'draft-07' })
  } catch {
    // Some schemas that validate well have no JSON Schema form.
    return undefined
  }
}
