import { Refusal } from '../common/errors.ts'
import { checkNesting, isObject, jsonBytes } from '../common/json.ts'
import { MAX_DEFINITION_BYTES } from '../common/limits.ts'
import { checkTemplate } from './check-expressions.ts'
import { checkRenderedNumber } from './check-rendered.ts'
import { checkEventName, checkSteps } from './check-steps.ts'
import { checkInputSchema } from './input-schema.ts'
import { checkBodyForm, checkDocumentForm } from './schema.ts'
import { ANY, RUN, readsOf } from './shapes.ts'
import type { DefinitionDocument, Limits } from './types.ts'

/** Returns the document as it came, or throws a Refusal for its first mistake. Inside `body`, `field` starts there. */
export function validateDocument(value: unknown): DefinitionDocument {
  const hasBody = isObject(value) && isObject(value.body)
  // The wrapper is checked around a blank body, so that the body's own fields are named from the body.
  checkDocumentForm(hasBody ? { ...value, body: { steps: [] } } : value)
  if (hasBody) checkBody(value.body)
  return value as DefinitionDocument
}

function checkBody(value: unknown): void {
  checkNesting('body', value)
  const bytes = jsonBytes(value)
  if (bytes > MAX_DEFINITION_BYTES) {
    const message = `body is ${bytes} bytes; the limit for a definition is ${MAX_DEFINITION_BYTES} (1 MiB).`
    throw new Refusal('payload_too_large', message, { field: 'body' })
  }
  const body = checkBodyForm(value)
  const patterns = new Set<string>()
  checkSteps(body, patterns)
  checkLimits(body.limits ?? {})
  for (const [index, { event, key }] of (body.cancel_on ?? []).entries()) {
    checkEventName(event, ['cancel_on', index, 'event'])
    checkTemplate(key, ['cancel_on', index, 'key'], readsOf({ input: ANY, run: RUN }))
  }
  if (body.input_schema !== undefined) checkInputSchema(body.input_schema, patterns)
}

function checkLimits({ concurrency, max_cost_usd, budget, debounce }: Limits): void {
  const reads = readsOf({ input: ANY })
  checkTemplate(concurrency?.key, ['limits', 'concurrency', 'key'], reads)
  checkRenderedNumber('limits.concurrency.max', concurrency?.max, [], reads)
  checkRenderedNumber('limits.max_cost_usd', max_cost_usd, [], reads)
  checkTemplate(budget?.key, ['limits', 'budget', 'key'], reads)
  checkRenderedNumber('limits.budget.max_usd', budget?.max_usd, [], reads)
  checkTemplate(debounce?.key, ['limits', 'debounce', 'key'], reads)
  if (debounce?.max_wait_ms !== undefined && debounce.max_wait_ms < debounce.period_ms) {
    const field = 'limits.debounce.max_wait_ms'
    const message = `${field} is ${debounce.max_wait_ms}; it must be at least period_ms (${debounce.period_ms}).`
    throw new Refusal('bad_request', message, { field })
  }
}
