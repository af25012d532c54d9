import { type RecordFormat, recordFormat } from '../platform/record.ts'

/** For the counts of slots whose line has priorities, turns or descendants. */
export const SLOT_ORDER_FORMAT = 2

const formats = recordFormat(SLOT_ORDER_FORMAT)

/** What a Gate stores has format 1, unless another is named. */
export const records: RecordFormat = { ...formats, encode: (value, format = 1) => formats.encode(value, format) }
