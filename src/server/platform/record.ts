import { Refusal } from '../../common/errors.ts'

const RECORD_FORMAT = 1

export function encodeRecord(value: unknown): string {
  return JSON.stringify({ format: RECORD_FORMAT, value })
}

/** Refuses what a newer engine wrote, which only happens while a deploy is spreading or being rolled back. */
export function decodeRecord<Value>(text: string): Value {
  const { format, value }: { format: number; value: Value } = JSON.parse(text)
  if (format > RECORD_FORMAT) {
    throw new Refusal('unavailable', `stored data has format ${format}; this engine reads up to ${RECORD_FORMAT}`)
  }
  return value
}

export function readRecord<Value>(text: string | null | undefined): Value | undefined {
  return typeof text === 'string' ? decodeRecord<Value>(text) : undefined
}
