import { clip } from '../../common/json.ts'
import { note, type Piece, print, printable, styled, textOf } from '../terminal.ts'

const GAP = 2
const NARROWEST_LAST_COLUMN = 12

/** Aligned columns. On a terminal the last one, which holds the free text, is cut to fit. */
export function printColumns(rows: Piece[][]): void {
  const widthOf = (piece: Piece = ''): number => printable(textOf(piece)).length
  const widths = (rows[0] ?? [])
    .slice(0, -1)
    .map((_, column) => rows.reduce((widest, row) => Math.max(widest, widthOf(row[column])), 0) + GAP)
  const used = widths.reduce((sum, width) => sum + width, 0)
  const room = Math.max((process.stdout.columns || Number.POSITIVE_INFINITY) - used, NARROWEST_LAST_COLUMN)

  for (const row of rows) {
    const filled = row.slice(0, row.findLastIndex((cell) => textOf(cell) !== '') + 1)
    const pieces = filled.flatMap((cell, column): Piece[] => {
      const width = widths[column]
      if (width === undefined) return [typeof cell === 'string' ? clip(printable(cell), room) : cell]
      return column === filled.length - 1 ? [cell] : [cell, ' '.repeat(width - widthOf(cell))]
    })
    print(...pieces)
  }
}

/** `columns` maps each heading to the cell that an item has under it. */
export function printTable<Item>(items: Item[], columns: Record<string, (item: Item) => Piece | undefined>): void {
  const headings = Object.keys(columns).map((heading) => styled('bold', heading))
  if (items.length === 0) note('There are none.')
  else printColumns([headings, ...items.map((item) => Object.values(columns).map((cell) => cell(item) ?? ''))])
}
