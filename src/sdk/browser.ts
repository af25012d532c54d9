/** `stepward/browser`: what a page needs to follow one run with a token. */
export type { Json } from '../common/json-types.ts'
export type { Grant } from '../wire/run-token.ts'
export type { JournalEvent, RunProgress, RunProgressDetail, StreamEvent } from '../wire/runs.ts'
export { isFromStep } from '../wire/streams.ts'
export type { Signal } from './client/events.ts'
export { RunClient, type RunClientOptions } from './client/run-client.ts'
export { type StreamOptions, validChunks } from './client/stream.ts'
export { ApiError, ConnectionError } from './errors.ts'
