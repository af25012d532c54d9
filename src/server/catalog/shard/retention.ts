import type { Table } from '../../platform/ports.ts'
import { under, walk } from '../../platform/rows.ts'
import type { Retention } from '../calls.ts'
import { records } from '../records.ts'

const SETTINGS = 'retention/'

export function readRetention(table: Table<string>): Retention {
  return [...walk(table, under(SETTINGS))].map(([key, text]) => [key.slice(SETTINGS.length), records.decode(text)])
}

export function writeRetention(table: Table<string>, project: string, retentionMs: number | null): void {
  if (retentionMs === null) table.delete(SETTINGS + project)
  else table.put(SETTINGS + project, records.encode(retentionMs))
}
