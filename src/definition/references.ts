/** Finding what a part of a definition reads. */
import { RenderError } from '../common/errors.ts'
import { parseTemplate, type Reference } from './parse-template.ts'
import type { Comparison, Guard } from './types.ts'

export function comparisonsOf(guard: Guard): Comparison[] {
  if ('path' in guard) return [guard]
  return 'not' in guard ? comparisonsOf(guard.not) : ('all' in guard ? guard.all : guard.any).flatMap(comparisonsOf)
}

/** Every `${...}` in the strings of a value. */
export function referencesIn(value: unknown): Reference[] {
  if (typeof value === 'object' && value !== null) return Object.values(value).flatMap(referencesIn)
  if (typeof value !== 'string' || !value.includes('${')) return []
  try {
    return parseTemplate(value).filter((part) => typeof part !== 'string')
  } catch (error) {
    // Not every string is a template: a description may hold anything.
    if (error instanceof RenderError) return []
    throw error
  }
}
