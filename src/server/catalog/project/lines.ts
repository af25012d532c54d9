/** Rows that hold many lines of text. */

export const linesIn = (text = ''): string[] => (text === '' ? [] : text.split('\n'))

/** Quicker than splitting the text, when few of its lines are wanted. */
export function linesWith(text: string, part: string): string[] {
  const lines: string[] = []
  for (let at = text.indexOf(part); at >= 0; ) {
    const end = text.indexOf('\n', at)
    lines.push(text.slice(text.lastIndexOf('\n', at) + 1, end < 0 ? undefined : end))
    at = end < 0 ? -1 : text.indexOf(part, end)
  }
  return lines
}
