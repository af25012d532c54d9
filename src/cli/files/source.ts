import { readFile } from 'node:fs/promises'
import { buffer } from 'node:stream/consumers'
import type { FieldPath } from '../../common/field-path.ts'
import { messageOf } from '../../sdk/errors.ts'
import { InputError, type Position } from '../failure.ts'

/** A value, and the way back from a place inside it to the text that it came from. */
export interface Sourced<Value = unknown> {
  value: Value
  /** A place that is not in the text gives the nearest one that is. */
  locate(place: FieldPath): Position
}

const READ_FAULTS: Record<string, string | undefined> = {
  ENOENT: 'There is no such file.',
  EISDIR: 'This is a folder; name a file.',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'The file is not UTF-8 text. Save it as UTF-8.',
}

/** Without a byte-order mark, and with `\n` ending each line. `-` is standard input. */
export async function readText(file: string): Promise<string> {
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(
      await (file === '-' ? buffer(process.stdin) : readFile(file)),
    )
    return text.replace(/\r\n?/g, '\n')
  } catch (error) {
    throw new InputError(READ_FAULTS[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error), { file })
  }
}

export function positionAt(file: string, text: string, offset: number): Position {
  const lines = text.slice(0, offset).split('\n')
  return { file, line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 }
}

/** The first answer that `find` gives for the place, its parent, and so on up. */
export function nearest<Found>(place: FieldPath, find: (place: FieldPath) => Found | undefined): Found | undefined {
  return find(place) ?? (place.length > 0 ? nearest(place.slice(0, -1), find) : undefined)
}

export function isModule(file: string): boolean {
  return /\.[cm]?[jt]sx?$/i.test(file)
}

export async function readModuleText(file: string): Promise<string> {
  const text = await readText(file)
  if (isModule(file)) return text
  const advice = 'To store a JSON or YAML definition, use stepward push.'
  throw new InputError(`A worker needs a JavaScript or TypeScript module. ${advice}`, { file })
}
