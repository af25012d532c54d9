/** A run knows of its children only that they have not ended. What they are doing is read from them. */
import type { ChildRun } from '../../wire/children.ts'
import type { RunDetail } from '../../wire/runs.ts'
import { logUnlessRefusal } from '../platform/alarms.ts'
import { type Caller, scopeOf } from '../platform/caller.ts'
import { mapInParallel } from '../platform/parallel.ts'
import { CHILDREN_SHOWN, type Outline, runOf } from './client.ts'

/** A child that has not begun, cannot be reached or is hidden from the caller is left out. */
export async function readChildren(caller: Caller, runId: string): Promise<RunDetail['children']> {
  const { platform } = caller
  const outlineOf = (id: string) => runOf(platform, id).outline(scopeOf(caller))
  const runs: ChildRun[] = []

  async function visit({ key, runId }: Outline['children'][number]): Promise<Outline['children']> {
    const outline = await outlineOf(runId).catch((error: unknown) => logUnlessRefusal(platform, error))
    if (!outline) return []
    const { children, ...child } = outline
    runs.push({ step_key: key, ...child })
    return children.map((inner) => ({ ...inner, key: `${key}/${inner.key}` }))
  }

  let unread = (await outlineOf(runId)).children
  for (let room = CHILDREN_SHOWN; room > 0 && unread.length > 0; ) {
    const level = unread.slice(0, room)
    room -= level.length
    unread = [...unread.slice(level.length), ...(await mapInParallel(level, visit)).flat()]
  }
  const byKey = new Intl.Collator('en', { numeric: true })
  return { runs: runs.sort((a, b) => byKey.compare(a.step_key, b.step_key)), has_more: unread.length > 0 }
}
