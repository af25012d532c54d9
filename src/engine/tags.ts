import type { ErrorBody } from '../common/errors.ts'
import { canonicalJson } from '../common/json.ts'
import type { TagChanges, Tags } from '../wire/runs.ts'
import { MAX_TAGS } from '../wire/tags.ts'
import type { RunRecords } from './state/run-records.ts'
import { load } from './state/values.ts'

export const tagsOf = ({ head, values }: RunRecords): Tags | undefined => load(values, head.tags)

/** Stores nothing if they are the same, so a body that sets its tags in every pass costs no summary. */
export function replaceTags(run: RunRecords, tags: Tags = {}): void {
  if (canonicalJson(tags) === canonicalJson(tagsOf(run) ?? {})) return
  run.head.tags = Object.keys(tags).length > 0 ? run.values.put(tags) : undefined
}

/** Makes all the changes, or none and says why. */
export function changeTags(run: RunRecords, changes: TagChanges): ErrorBody | undefined {
  const merged = Object.entries({ ...tagsOf(run), ...changes })
  const tags = merged.filter((tag): tag is [string, string] => tag[1] !== null)
  if (tags.length > MAX_TAGS) {
    const message = `The run would have ${tags.length} tags; the limit is ${MAX_TAGS}. Set one to null to remove it.`
    return { error: 'bad_request', message, field: 'tags' }
  }
  replaceTags(run, Object.fromEntries(tags))
  return undefined
}
