import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { ModelUsage } from '../../sdk/context.ts'
import type { Observer } from '../diagnostics/records.ts'

export interface Message {
  role: 'system' | 'user' | 'assistant'
  content: string
}

/** A string is one user message. */
export type ModelInput = string | readonly Message[]

export interface ResponseFormat {
  type: 'json'
  name: string
  /** JSON Schema, if the transport has one. */
  schema?: Record<string, unknown>
}

export interface StreamOptions {
  signal: AbortSignal
  /**
   * The call's total so far: a later report replaces it. Name the `model`, so that a durable step can price it. A report
   * with no counts says only that this model has begun to produce tokens.
   */
  reportUsage(usage: ModelUsage): void
  /** Set when a transport expects JSON. */
  responseFormat?: ResponseFormat
}

export interface ModelProvider {
  stream(messages: readonly Message[], options: StreamOptions): AsyncIterable<string>
}

/** Turns an input into messages, and the model's text into a checked value. */
export interface Transport<Output = unknown, Input = ModelInput> {
  id: string
  schema: StandardSchemaV1<unknown, Output>
  /** Shown to the model. Default: the schema's own, where its library implements Standard JSON Schema. */
  jsonSchema?: Record<string, unknown>
  /** Sent as a system message. */
  instructions?: string
  /** Default: the input is the prompt. */
  encode?(input: Input): ModelInput
  /** Default: the model is asked for JSON, which is read with or without a code fence. */
  decode?(text: string): unknown
}

export interface CallOrigin {
  runId: string
  nodeId: string
  modelId: string
}

export interface ModelSettings {
  transports?: readonly Transport<unknown, never>[]
  /** What `prepare().measure` compares an input with. Calls are not held to it. */
  maxInputTokens?: number
  /** For `prepare().measure`. Default: an estimate of one token for four characters. */
  countTokens?(messages: readonly Message[]): number
  /** Gets each piece of text as it arrives. What it throws is ignored. */
  onText?(event: CallOrigin & { text: string }): unknown
  /** Called once for each call that reported usage, failed calls included. What it throws is ignored. */
  onUsage?(event: CallOrigin & { usage: ModelUsage }): unknown
}

export interface ModelConfig extends ModelSettings {
  provider: ModelProvider
  /** Calls in one run, failed ones included. Default 25. */
  maxCalls?: number
}

/** A runner that your app made for one request. It keeps its own count: the engine only reads it. */
export interface ModelRuntime extends ModelProvider, ModelSettings {
  /** `stream` must add one before its first `await`. */
  readonly calls: number
  readonly maxCalls: number
  /** Cancels the run. */
  readonly signal?: AbortSignal
  /** Gets the run's records, as `execution.observe` does. */
  observe?: Observer
  /** Put on each of the run's records. */
  readonly scope?: Readonly<Record<string, unknown>>
}
