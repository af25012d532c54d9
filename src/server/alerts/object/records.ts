import { recordFormat } from '../../platform/record.ts'

/** The format of an Alerts object's rows. */
export const records = recordFormat(1)
