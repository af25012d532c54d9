import { recordFormat } from '../platform/record.ts'

/** The format of what a Gate stores. */
export const records = recordFormat(1)
