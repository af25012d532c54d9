import type { Table } from '../platform/ports.ts'
import { decodeRecord, encodeRecord } from '../platform/record.ts'
import { sortable, under, walk } from '../platform/rows.ts'
import { type Filed, RUNS, runsOf } from './summaries.ts'

const SETTINGS = 'retention/'

/** The projects that have a setting of their own. */
export type Retention = [project: string, retentionMs: number][]

export function readRetention(table: Table<string>): Retention {
  return [...walk(table, under(SETTINGS))].map(([key, text]) => [key.slice(SETTINGS.length), decodeRecord(text)])
}

export function writeRetention(table: Table<string>, project: string, retentionMs: number | null): void {
  if (retentionMs === null) table.delete(SETTINGS + project)
  else table.put(SETTINGS + project, encodeRecord(retentionMs))
}

/** The roots of trees that ended longer ago than their project keeps them. */
export function* expiredRoots(
  table: Table<string>,
  retention: Retention,
  defaultMs: number | undefined,
  now: number,
): Generator<string> {
  const settings = new Map(retention)
  for (const project of defaultMs === undefined ? settings.keys() : projectsIn(table)) {
    const cutoff = now - (settings.get(project) ?? defaultMs ?? Infinity)
    const from = runsOf(project)
    const endedRoots = { from, to: from + sortable(cutoff + 1), containing: ['"depth":0,', '"ended_at"'] }
    for (const [, text] of walk(table, endedRoots)) {
      const { run } = decodeRecord<Filed>(text)
      if (Date.parse(run.ended_at ?? '') <= cutoff) yield run.run_id
    }
  }
}

function* projectsIn(table: Table<string>): Generator<string> {
  for (let range = under(RUNS); ; ) {
    const project = table.scan({ ...range, limit: 1 })[0]?.[0].split('/')[1]
    if (project === undefined) return
    yield project
    range = { ...range, from: under(runsOf(project)).to }
  }
}
