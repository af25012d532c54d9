import { recordFormat } from '../platform/record.ts'

/** The format of what a Mailbox stores. */
export const records = recordFormat(1)
