export type Cell = string | number | undefined

/** Three significant digits, or every digit of a whole part that has more. */
export function figure(value: number): string {
  return value.toLocaleString(
    'en-US',
    Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  )
}

export function table(title: string, head: string[], rows: Cell[][]): string {
  if (rows.length === 0) return ''
  const line = (cells: Cell[]): string =>
    `| ${cells.map((cell) => (typeof cell === 'number' ? figure(cell) : (cell ?? ''))).join(' | ')} |\n`
  return `### ${title}\n\n${line(head)}|${'---|'.repeat(head.length)}\n${rows.map(line).join('')}\n`
}
