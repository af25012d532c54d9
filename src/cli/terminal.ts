/** Everything that the command line prints passes through here, so that users' text cannot steer the terminal. */
import { styleText } from 'node:util'

type Style = Parameters<typeof styleText>[0]

/** A piece of a line. Colour is kept apart from text, because text is always escaped. */
export type Piece = string | { text: string; style: Style }

/** Control characters, line separators, and the marks that reorder the text around them. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu

/** The escapes are JSON's, so a line of JSON still means the same. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) =>
    character === '\n' ? '\\n' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

export function styled(style: Style, text: string): Piece {
  return { text, style }
}

export function textOf(piece: Piece): string {
  return typeof piece === 'string' ? piece : piece.text
}

function format(stream: NodeJS.WriteStream, pieces: Piece[]): string {
  const coloured = stream.isTTY && stream.hasColors()
  const parts = pieces.map((piece) => {
    const text = printable(textOf(piece))
    return coloured && typeof piece !== 'string' ? styleText(piece.style, text, { validateStream: false }) : text
  })
  return `${parts.join('')}\n`
}

/** One line of the result, on standard output. */
export function print(...pieces: Piece[]): void {
  process.stdout.write(format(process.stdout, pieces))
}

/** One line of progress or advice, on standard error. */
export function note(...pieces: Piece[]): void {
  process.stderr.write(format(process.stderr, pieces))
}

export function warn(message: string): void {
  note(styled('yellow', 'warning: '), message)
}

/** For text whose own line breaks are meant, such as a stack trace. */
export function printableLines(text: string): string {
  return text.split(/\r?\n/).map(printable).join('\n')
}

export function printJson(value: unknown, indent = 2): void {
  process.stdout.write(`${printableLines(JSON.stringify(value, null, indent))}\n`)
}
