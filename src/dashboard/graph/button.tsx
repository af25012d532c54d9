import type { Position } from '../../definition/plan.ts'
import { count, words } from '../format.ts'
import { Icon } from '../parts/icon.tsx'
import { StateIcon, toneOf } from '../parts/status.tsx'
import { guardOf, kindOf, viewOf } from './kinds.ts'
import { type Marking, markOf, type Tally } from './marking.ts'

export function Counts({ tally: { counts, isPartial } }: { tally: Tally }) {
  const isMixed = counts.length > 1
  return (
    <span class="tally">
      {counts.map(([state, amount]) => (
        <span key={state}>
          {isMixed && <StateIcon state={state} />}
          {`${count(amount)}${isPartial ? '+' : ''}${isMixed ? '' : ` ${words(state)}`}`}
        </span>
      ))}
    </span>
  )
}

interface NodeButtonProps {
  position: Position
  shape: 'step' | 'title' | 'undo'
  marking: Marking
}

export function NodeButton({ position, shape, marking }: NodeButtonProps) {
  const { node, parent } = position
  const { id, description } = node
  const mark = markOf(marking, position)
  const guard = guardOf(node)
  const summary = shape === 'undo' ? `undoes ${parent?.node.id}` : viewOf(node).summary
  return (
    <button
      type="button"
      class={`node ${shape} kind-${kindOf(node)} ${mark ? toneOf(mark.state) : ''}`}
      data-node={id}
      title={[`${id}: ${summary}`, guard && `if ${guard}`, description].filter(Boolean).join('\n')}
      tabIndex={id === marking.entry ? 0 : -1}
      aria-pressed={id === marking.selected}
      onClick={() => marking.onSelect(id)}
    >
      <Icon name={shape === 'undo' ? 'undo' : kindOf(node)} />
      <span class="names">
        <b>{id}</b>
        {shape === 'step' && <small>{mark?.tally ? <Counts tally={mark.tally} /> : (mark?.note ?? summary)}</small>}
        {shape !== 'undo' && description && <small class="description">{description}</small>}
      </span>
      {mark && <StateIcon state={mark.state} />}
      {guard && parent?.node.kind !== 'switch' && <span class="condition">if</span>}
    </button>
  )
}
