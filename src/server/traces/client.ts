/** An Exporter gathers the spans of a project's runs on one shard, and posts them to the deployment's collector. */
import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'
import type { OtlpSpan } from './otlp.ts'

export interface ExportedRun {
  runId: string
  createdAt: number
}

export interface SpanPage extends ExportedRun {
  /** Names it among the run's pages, so that a repeat takes its place. */
  name: string
  spans: OtlpSpan[]
}

export interface ExporterCalls {
  /** Stores the spans, or drops them if it is full. It waits for no collector. */
  add(page: SpanPage): void
  /** Drops the run's spans that have not left, and with `mayOvertake` also those that come in the next minutes. */
  erase(run: ExportedRun & { mayOvertake?: boolean }): void
}

export const exporterOf = (platform: Platform, project: string, shard: number): Stub<ExporterCalls> =>
  stub(platform, 'Exporter', `${project}/${shard}`)
