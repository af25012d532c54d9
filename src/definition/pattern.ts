import { RE2JS, RE2JSException } from 're2js'
import { cached } from '../common/cached.ts'
import { RenderError } from '../common/errors.ts'
import { clip, describeValue } from '../common/json.ts'

/** In one definition. All of them fit in the cache, so a run never compiles one twice. */
const MAX_PATTERNS = 200
const MAX_PATTERN_CHARS = 2_000
/** A search takes at most the text's length times the program's size. */
const MAX_PROGRAM_SIZE = 5_000

/** Compiles RE2 syntax, which has no backtracking. Throws a RenderError that says what is wrong with the pattern. */
export const compilePattern = cached(
  (source): RE2JS => {
    const refuse = (reason: string): RenderError =>
      new RenderError(`${describeValue(source)} is not a usable pattern: ${reason}.`)
    if (source.length > MAX_PATTERN_CHARS) {
      throw refuse(`it has ${source.length} characters, and the limit is ${MAX_PATTERN_CHARS}`)
    }
    try {
      const pattern = RE2JS.compile(source)
      if (pattern.programSize() <= MAX_PROGRAM_SIZE) return pattern
      throw refuse(`it compiles to ${pattern.programSize()} instructions, and the limit is ${MAX_PROGRAM_SIZE}`)
    } catch (error) {
      if (!(error instanceof RE2JSException)) throw error
      throw refuse(`${clip(error.message, 200)}. The syntax is RE2, which has no lookaround or backreferences`)
    }
  },
  { max: MAX_PATTERNS },
)

/** Compiles a pattern that is being stored, and counts it among the others of its definition. */
export function admitPattern(source: string, admitted: Set<string>): void {
  if (admitted.add(source).size > MAX_PATTERNS) {
    throw new RenderError(`this is different pattern number ${admitted.size}, and the limit is ${MAX_PATTERNS}.`)
  }
  compilePattern(source)
}
