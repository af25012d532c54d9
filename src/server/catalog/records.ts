import { recordFormat } from '../platform/record.ts'

/** The format of sendings and of a ShardCatalog's keyed rows. Its SQL table is made with one, so the number covers that too. */
export const records = recordFormat(1)
