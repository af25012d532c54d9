/** The checks that a schema cannot make, for inputs that several routes take. */

import { checkValueSize } from '../../common/json.ts'
import { checkAt } from '../../definition/check-expressions.ts'
import { readInstant } from '../../definition/instant.ts'
import { keyText } from '../../definition/template.ts'
import type { DefinitionDocument } from '../../definition/types.ts'
import { validateDocument } from '../../definition/validate.ts'
import type { EventRequest, RunFilter, StartRequest, StoredDefinition } from '../../wire/runs.ts'
import type { Caller } from '../platform/caller.ts'
import { checkAllowed } from '../projects/key-limits.ts'

/** A definition that was read from an engine may be sent on whole. Nulls inside `body` stay: it is stored as sent. */
export function checkedDocument(document: object): DefinitionDocument {
  const { created_at: _at, current: _current, ...fields }: Partial<StoredDefinition> = document
  const given = Object.entries(fields).filter(([, value]) => value !== null)
  return validateDocument(Object.fromEntries(given))
}

export function checkedStart(start: StartRequest, project: string): StartRequest & { project: string } {
  if (start.input !== undefined) checkValueSize('input', start.input)
  if (!start.correlation) return { ...start, project }
  // A client may pass on another run's correlation whole; these two are the engine's to set.
  const { project: _project, run_id: _runId, ...correlation } = start.correlation
  return { ...start, correlation, project }
}

/** `checkedStart` for a start that is asked for with a key. */
export function allowedStart(caller: Caller, start: StartRequest, project: string): StartRequest & { project: string } {
  checkAllowed(caller, 'definitions', start.definition_id, 'definition_id')
  return checkedStart(start, project)
}

export function checkedEvent(event: EventRequest, project: string): EventRequest & { project: string; key: string } {
  if (event.payload !== undefined) checkValueSize('payload', event.payload)
  return { ...event, key: checkAt(['key'], () => keyText(event.key)), project }
}

/** Any spelling of a time that a definition takes, as UTC. */
export function checkedTime(field: string, text: string | undefined): string | undefined {
  return text === undefined ? undefined : new Date(checkAt([field], () => readInstant(text))).toISOString()
}

export function checkedFilter<Filter extends RunFilter>(filter: Filter, project: string): Filter & { project: string } {
  const checked = { ...filter, project }
  for (const field of ['created_after', 'created_before', 'ended_after', 'ended_before'] as const)
    if (filter[field] !== undefined) checked[field] = checkedTime(field, filter[field])
  const prefix = filter.run_id_prefix
  if (prefix !== undefined) checked.run_id_prefix = `run_${prefix.toLowerCase().replace(/^run_/, '')}`
  return checked
}
