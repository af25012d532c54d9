import { recordFormat } from '../platform/record.ts'

/** The format of a ShardCatalog's keyed rows. Its SQL tables are made with one such row, so the number covers them too. */
export const records = recordFormat(1)
