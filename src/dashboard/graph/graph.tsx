import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { isWithin, type Plan, type Position } from '../../definition/plan.ts'
import type { Marking } from './marking.ts'
import { GraphNode, Steps } from './node.tsx'

/** Deeper containers begin folded, unless the node in view is inside them. */
const OPEN_LEVELS = 3

interface GraphProps extends Pick<Marking, 'marks' | 'selected' | 'onSelect'> {
  plan: Plan
  /** The node to keep in view while none is selected. */
  current?: string
}

/** The containers around a node, innermost first. The top level is not one of them. */
function containersOf(position: Position | undefined, plan: Plan): Position[] {
  const parent = position?.parent
  return parent && parent !== plan.root ? [parent, ...containersOf(parent, plan)] : []
}

/** Which containers are unfolded. What the reader has folded opens for a selection, but not as the run moves. */
function useFolds(plan: Plan, focus: Position | undefined, isSelected: boolean) {
  const [chosen, setChosen] = useState<ReadonlyMap<Position, boolean>>(new Map())
  const around = containersOf(focus, plan)
  useLayoutEffect(() => {
    const opened = around.filter((container) => isSelected || !chosen.has(container))
    if (opened.length > 0) setChosen(new Map([...chosen, ...opened.map((container) => [container, true] as const)]))
  }, [focus, isSelected])
  const isOpen = (container: Position): boolean =>
    chosen.get(container) ?? containersOf(container, plan).length < OPEN_LEVELS
  return {
    isOpen,
    onToggle: (container: Position) => setChosen(new Map(chosen).set(container, !isOpen(container))),
    /** The focus or, if that is hidden, the folded container that stands for it. */
    visible: around.findLast((container) => !isOpen(container)) ?? focus,
  }
}

/** The definition from left to right. It is one stop for Tab; the arrow keys move within it. */
export function Graph({ plan, current, ...rest }: GraphProps) {
  const canvas = useRef<HTMLElement>(null)
  const focusId = rest.selected ?? current
  const focus = focusId === undefined ? undefined : plan.find(focusId)
  const { visible, ...folds } = useFolds(plan, focus, rest.selected !== undefined)
  const inView = visible?.node.id
  const marking: Marking = {
    ...rest,
    ...folds,
    entry: inView ?? plan.body.steps[0]?.id,
    holdsFocus: (position) => focus !== undefined && isWithin(focus, position),
  }
  const buttons = (): HTMLElement[] => [...(canvas.current?.querySelectorAll('button') ?? [])]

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
      <div class="lanes">
        <Steps position={plan.root} marking={marking} />
        {plan.onFailure && (
          <div class="on-failure">
            <span class="guard">If the run fails</span>
            <GraphNode position={plan.onFailure} marking={marking} />
          </div>
        )}
      </div>
    </section>
  )
}
