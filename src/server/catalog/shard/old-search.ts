/** Lists from the rows that 0.1.0 stored, where only `user_id` has an index. */
import type { Table } from '../../platform/ports.ts'
import { after } from '../../platform/rows.ts'
import type { Filed, Found, Query } from '../calls.ts'
import { filterOf, isOldestFirst, MAX_ROWS_EXAMINED, spanOf } from '../queries.ts'
import { records } from '../records.ts'
import { runsOf, runsOfUser } from './old-rows.ts'

/** For a search that has to parse the rows that it passes over. */
const MAX_ROWS_PARSED = 5_000

export function findOldRuns(table: Table<string>, query: Query): Found {
  const { project, user_id, definitions, status, ended_before, limit } = query
  const prefix = user_id === undefined ? runsOf(project) : runsOfUser(project, user_id)
  const positions = spanOf(query)
  const range = { from: prefix + positions.from, to: prefix + positions.to, reverse: !isOldestFirst(query) }
  const { containing, conditions, matches } = filterOf(query)
  const sifts = user_id === undefined && containing.length > 0
  const edge = sifts ? table.scan({ ...range, skip: MAX_ROWS_EXAMINED, limit: 1 })[0]?.[0] : undefined
  const isSifted = !definitions && !ended_before && conditions.length === 0 && !Array.isArray(status)
  const atOnce = user_id === undefined && isSifted ? limit : MAX_ROWS_PARSED
  const upToEdge = edge === undefined ? {} : range.reverse ? { from: edge } : { to: after(edge) }
  const read = table.scan({ ...range, ...upToEdge, containing: sifts ? containing : [], limit: atOnce })
  const rows: Found['rows'] = []
  for (const [key, text] of read) {
    const filed = records.read<Filed>(user_id === undefined ? text : table.get(records.decode(text)))
    const position = key.slice(prefix.length)
    if (filed && matches(filed)) rows.push({ run: filed.run, exact: filed.exact, position })
    if (rows.length === limit) return { rows, reached: position }
  }
  return { rows, reached: (read[atOnce - 1]?.[0] ?? edge)?.slice(prefix.length) }
}
