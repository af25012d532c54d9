/** A stored record says which format it has. Each kind of object numbers its own formats. */
import { Refusal } from '../../common/errors.ts'
import { invariant } from '../../common/invariant.ts'

export interface RecordFormat {
  /** Give an older `format` for a value that is valid in it too, so that older code can still read the record. */
  encode(value: unknown, format?: number): string
  /** Refuses what a newer engine wrote, which only happens while a deploy is spreading or being rolled back. */
  decode<Value>(text: string): Value
  /** `decode` for a row that may be missing. */
  read<Value>(text: string | null | undefined): Value | undefined
}

/** Turns a value of the older format `from` into one of the current format. */
export type Upgrade = (value: unknown, from: number) => unknown

/** Leave out `upgrade` while every older value is also a valid current one. */
export function recordFormat(current: number, upgrade: Upgrade = (value) => value): RecordFormat {
  const decode = <Value>(text: string): Value => {
    const { format, value }: { format: number; value: unknown } = JSON.parse(text)
    if (format > current) {
      throw new Refusal('unavailable', `stored data has format ${format}; this engine reads up to ${current}`)
    }
    return (format < current ? upgrade(value, format) : value) as Value
  }
  return {
    encode(value, format = current) {
      invariant(format <= current, 'a record is written in a format that this engine reads')
      return JSON.stringify({ format, value })
    },
    decode,
    read: (text) => (typeof text === 'string' ? decode(text) : undefined),
  }
}
