import type { Run } from '../../wire/runs.ts'
import { TAG_PARAMETER } from '../../wire/tags.ts'
import { href, type Query } from '../navigation.ts'

/** Each leads to the runs that have it, within `filter`. */
export function TagLinks({ tags = {}, filter, most }: Pick<Run, 'tags'> & { filter?: Query; most?: number }) {
  // Those that the list is filtered by are the same in every row.
  const isInFilter = ([name]: [string, string]): number => Number(filter?.[TAG_PARAMETER + name] !== undefined)
  const all = Object.entries(tags).sort((a, b) => isInFilter(a) - isInFilter(b))
  const rest = all.slice(most ?? all.length).map((tag) => tag.join('='))
  return (
    <div class="run-tags">
      {all.slice(0, most).map(([name, value]) => (
        <a
          key={name}
          class="tag"
          title={`${name}=${value}`}
          href={href('runs', undefined, { ...filter, [TAG_PARAMETER + name]: value })}
        >
          {name}={value}
        </a>
      ))}
      {rest.length > 0 && (
        <span class="tag" title={rest.join('\n')}>
          +{rest.length}
        </span>
      )}
    </div>
  )
}
