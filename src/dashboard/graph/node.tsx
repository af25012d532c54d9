import { useState } from 'preact/hooks'
import type { Compensation, ContainerNode, WorkflowNode } from '../../definition/types.ts'
import { eventsOf, isContainer, membersOf } from '../../engine/plan.ts'
import type { StepProgress } from '../../wire/runs.ts'
import { count, duration, words } from '../format.ts'
import { Icon } from '../parts/icon.tsx'
import { type State, StateIcon, toneOf } from '../parts/status.tsx'

const BRANCHES_SHOWN = 4

/** How far a run has come with one node. */
export interface Mark {
  state: State
  note?: string
  members?: StepProgress['members']
  exhausted?: boolean
}

export interface Marking {
  /** Absent when a definition is drawn with no run. */
  marks?: ReadonlyMap<string, Mark>
  selected: string | undefined
  /** The one node that Tab stops at. */
  entry: string | undefined
  onSelect(id: string): void
}

function describe(node: WorkflowNode): string {
  switch (node.kind) {
    case 'sleep':
      return `sleep ${duration(node.ms)}`
    case 'wait_event':
      return `on ${eventsOf(node).join(' or ')}`
    case 'subworkflow':
      return `run ${node.definition}`
    case 'foreach':
      return `each of ${node.over}`
    case 'loop':
      return `up to ${count(node.max_iterations)} rounds`
    default:
      return words(node.kind)
  }
}

function markOf({ marks }: Marking, id: string): Mark | undefined {
  return marks && (marks.get(id) ?? { state: 'not_reached' })
}

interface ButtonProps {
  node: WorkflowNode | Compensation
  shape: 'step' | 'title' | 'undo'
  detail: string
  marking: Marking
}

function NodeButton({ node, shape, detail, marking }: ButtonProps) {
  const { id, kind = 'task' } = node
  const mark = markOf(marking, id)
  return (
    <button
      type="button"
      class={`node ${shape} kind-${kind} ${mark ? toneOf(mark.state) : ''}`}
      data-node={id}
      title={`${id}: ${detail}`}
      tabIndex={id === marking.entry ? 0 : -1}
      aria-pressed={id === marking.selected}
      onClick={() => marking.onSelect(id)}
    >
      <Icon name={shape === 'undo' ? 'undo' : kind} />
      <span class="names">
        <b>{id}</b>
        {shape === 'step' && <small>{mark?.note ?? detail}</small>}
      </span>
      {mark && <StateIcon state={mark.state} />}
      {'when' in node && <span class="condition">if</span>}
    </button>
  )
}

function Progress({ node, mark }: { node: ContainerNode; mark: Mark | undefined }) {
  if (!mark?.members) return <p class="progress">{describe(node)}</p>
  const { total, ended, failed } = mark.members
  const share = (part: number) => ({ width: `${(100 * part) / Math.max(1, total)}%` })
  return (
    <p class="progress">
      <span class="meter">
        <i class="tone-succeeded" style={share(ended - failed)} />
        <i class="tone-failed" style={share(failed)} />
      </span>
      {count(ended)}/{count(total)}
      {failed > 0 && <span class="state tone-failed">{count(failed)} failed</span>}
      {mark.exhausted && <span class="state tone-waiting">ran out</span>}
    </p>
  )
}

function Container({ node, marking }: { node: ContainerNode; marking: Marking }) {
  const [whole, setWhole] = useState(false)
  const members = membersOf(node)
  const shown = whole ? members : members.slice(0, BRANCHES_SHOWN)
  return (
    <div class={`container ${node.kind}`}>
      <NodeButton node={node} shape="title" detail={describe(node)} marking={marking} />
      <ul>
        {shown.map((member) => (
          <li key={member.id} class="member">
            <GraphNode node={member} marking={marking} />
          </li>
        ))}
        {shown.length < members.length && (
          <li class="member">
            <button type="button" class="button small" onClick={() => setWhole(true)}>
              {count(members.length - shown.length)} more
            </button>
          </li>
        )}
      </ul>
      <Progress node={node} mark={markOf(marking, node.id)} />
    </div>
  )
}

export function GraphNode({ node, marking }: { node: WorkflowNode; marking: Marking }) {
  if (isContainer(node)) return <Container node={node} marking={marking} />
  const undo = 'compensate' in node && node.compensate
  return (
    <div class={undo ? 'leaf undoable' : 'leaf'}>
      <NodeButton node={node} shape="step" detail={describe(node)} marking={marking} />
      {undo && <NodeButton node={undo} shape="undo" detail={`undoes ${node.id}`} marking={marking} />}
    </div>
  )
}
