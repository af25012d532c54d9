import { ApiError, ConnectionError, messageOf } from '../sdk/errors.ts'
import { EXIT, EXIT_OF_ERROR, InputError } from './failure.ts'
import { note, styled } from './terminal.ts'

export interface Problem {
  error: string
  message: string
  field?: string
  file?: string
  line?: number
  column?: number
  /** The open waits, when a signal could go to any of them. */
  waits?: ApiError['body']['waits']
}

const ADVICE: Record<string, string | undefined> = {
  unauthorized: 'Check STEPWARD_KEY, and that it belongs to this engine.',
  forbidden: 'Use a key with that scope and project; stepward keys create makes one.',
  unavailable: 'Check --url or STEPWARD_URL. To run an engine here: stepward dev',
}

export function problemOf(error: unknown): Problem {
  if (error instanceof InputError) return { error: 'bad_request', message: error.message, ...error.where }
  if (error instanceof ApiError) {
    return { error: error.code, message: error.message, field: error.field, waits: error.body.waits }
  }
  return { error: error instanceof ConnectionError ? 'unavailable' : 'internal_error', message: messageOf(error) }
}

/** `file:line:column: error: message`, which editors turn into a link. */
export function noteProblem({ error, message, file, line, column, waits = [] }: Problem): void {
  const position = [file, line, column].filter(Boolean).join(':')
  note(position && `${position}: `, styled('red', 'error: '), message)
  const advice = ADVICE[error]
  if (advice) note(advice)
  if (waits.length > 0) note('Name one of these waits, by its run and --step-key:')
  for (const { run_id, step_key } of waits) note(`  ${run_id}  ${step_key ?? '(no wait is open yet)'}`)
}

/** Explains on standard error, and gives the exit code. */
export function reportError(error: unknown, asJson: boolean): number {
  const problem = problemOf(error)
  if (asJson) note(JSON.stringify(problem))
  else noteProblem(problem)
  return Reflect.get(EXIT_OF_ERROR, problem.error) ?? EXIT.other
}
