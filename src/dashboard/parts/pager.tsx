import { href, type Query } from '../navigation.ts'

interface PagerProps {
  section: string
  filter: Query
  cursor: string | undefined
  nextCursor: string | undefined
}

export function Pager({ section, filter, cursor, nextCursor }: PagerProps) {
  const [first, next] = filter.order === 'oldest' ? ['Oldest', 'Newer'] : ['Newest', 'Older']
  return (
    <nav class="actions pager" aria-label="Pages" onClickCapture={() => scrollTo(0, 0)}>
      {cursor && (
        <a class="button" href={href(section, undefined, filter)}>
          {first}
        </a>
      )}
      {nextCursor && (
        <a class="button" href={href(section, undefined, { ...filter, cursor: nextCursor })}>
          {next}
        </a>
      )}
    </nav>
  )
}
