import { useLayoutEffect, useRef } from 'preact/hooks'
import type { DefinitionBody } from '../../definition/types.ts'
import { GraphNode, type Marking } from './node.tsx'

const LONG_FROM = 100

interface GraphProps extends Omit<Marking, 'entry'> {
  body: DefinitionBody
  /** The node to keep in view while none is selected. */
  current?: string
}

/** The definition from left to right. It is one stop for Tab; the arrow keys move within it. */
export function Graph({ body, current, ...rest }: GraphProps) {
  const canvas = useRef<HTMLElement>(null)
  const inView = rest.selected ?? current
  const marking = { ...rest, entry: current ?? body.steps[0]?.id }
  const buttons = (): HTMLElement[] => [...(canvas.current?.querySelectorAll<HTMLElement>('[data-node]') ?? [])]

  // `scrollIntoView` would move the whole page as well.
  useLayoutEffect(() => {
    const frame = canvas.current?.getBoundingClientRect()
    const node = buttons()
      .find(({ dataset }) => dataset.node === inView)
      ?.getBoundingClientRect()
    if (!frame || !node) return
    if (node.left < frame.left || node.right > frame.right) {
      canvas.current?.scrollBy((node.left + node.right - frame.left - frame.right) / 2, 0)
    }
    if (node.top < frame.top || node.bottom > frame.bottom) {
      canvas.current?.scrollBy(0, (node.top + node.bottom - frame.top - frame.bottom) / 2)
    }
  }, [inView])

  function onKeyDown(event: KeyboardEvent): void {
    const nodes = buttons()
    const at = nodes.indexOf(event.target as HTMLElement)
    const [previous, next] = [at - 1, at + 1]
    const targets = {
      ArrowLeft: previous,
      ArrowUp: previous,
      ArrowRight: next,
      ArrowDown: next,
      Home: 0,
      End: nodes.length - 1,
    }
    const target = nodes[Reflect.get(targets, event.key)]
    if (!target || at < 0 || event.altKey || event.metaKey) return
    event.preventDefault()
    target.focus()
  }

  return (
    <section ref={canvas} class="card graph" aria-label="Graph" onKeyDown={onKeyDown}>
      <ol class={body.steps.length > LONG_FROM ? 'long' : undefined}>
        {body.steps.map((node) => (
          <li key={node.id} class={rest.marks && !rest.marks.has(node.id) ? 'stage ahead' : 'stage'}>
            <GraphNode node={node} marking={marking} />
          </li>
        ))}
      </ol>
    </section>
  )
}
