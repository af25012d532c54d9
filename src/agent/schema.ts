import type { StandardSchemaV1 } from '@standard-schema/spec'
import { AgentError, type AgentErrorCode, kindOf } from './errors.ts'

const ISSUES_SHOWN = 5

export function checkSchema(field: string, schema: StandardSchemaV1): void {
  if (typeof schema?.['~standard']?.validate === 'function') return
  throw new AgentError(
    'INVALID_ARGUMENT',
    `${field} must be a Standard Schema, such as one from Zod or Valibot, but is ${kindOf(schema)}.`,
  )
}

/** Returns the schema's output, with its defaults and transforms applied. The error's `cause` is the list of issues. */
export async function conform<Output>(
  schema: StandardSchemaV1<unknown, Output>,
  value: unknown,
  code: AgentErrorCode,
  subject: string,
): Promise<Output> {
  const result = await schema['~standard'].validate(value)
  if (!result.issues) return result.value
  const issues = result.issues.slice(0, ISSUES_SHOWN).map(describeIssue).join('; ')
  throw new AgentError(code, `${subject} does not fit its schema: ${issues}`, { cause: result.issues })
}

function describeIssue({ path = [], message }: StandardSchemaV1.Issue): string {
  const where = path.map((segment) => String(typeof segment === 'object' ? segment.key : segment)).join('.')
  return where ? `${where}: ${message}` : message
}
