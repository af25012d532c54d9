import type { ComponentChildren } from 'preact'
import { useState } from 'preact/hooks'
import type { Position } from '../../definition/plan.ts'
import type { MemberCounts } from '../../wire/runs.ts'
import { count } from '../format.ts'
import { Icon } from '../parts/icon.tsx'
import { Counts, NodeButton } from './button.tsx'
import { guardOf, kindOf, type Layout, viewOf } from './kinds.ts'
import { type Marking, markOf } from './marking.ts'

const BRANCHES_SHOWN = 4
const LONG_FROM = 100

interface NodeProps {
  position: Position
  marking: Marking
}

function Meter({ members: { total, ended, failed, cancelled = 0, stopped = 0 } }: { members: MemberCounts }) {
  const share = (part: number) => ({ width: `${(100 * part) / Math.max(1, total)}%` })
  return (
    <>
      <span class="meter">
        <i class="tone-succeeded" style={share(ended - failed - cancelled - stopped)} />
        <i class="tone-failed" style={share(failed)} />
        <i class="tone-cancelled" style={share(cancelled + stopped)} />
      </span>
      {count(ended)}/{count(total)}
      {failed > 0 && <span class="state tone-failed">{count(failed)} failed</span>}
      {cancelled > 0 && <span>{count(cancelled)} cancelled</span>}
      {stopped > 0 && <span>{count(stopped)} stopped</span>}
    </>
  )
}

function Progress({ position, marking }: NodeProps) {
  const { summary, rule, layout } = viewOf(position.node)
  const { tally, members, branch, exhausted } = markOf(marking, position) ?? {}
  const outcome = branch && `${layout === 'choices' ? 'took' : 'ended by'} ${branch}`
  // A meter would count a stopped branch as done.
  const progress = tally ? <Counts tally={tally} /> : members && !outcome && <Meter members={members} />
  const remark = outcome ?? [!progress && summary, rule].filter(Boolean).join(' · ')
  return (
    <p class="progress">
      {progress}
      {exhausted && <span class="state tone-waiting">ran out</span>}
      {remark && (
        <span class="remark" title={remark}>
          {remark}
        </span>
      )}
    </p>
  )
}

export function Steps({ position: { members }, marking }: NodeProps) {
  return (
    <ol class={members.length > LONG_FROM ? 'steps long' : 'steps'}>
      {members.map((member) => (
        <li key={member.node.id} class={marking.marks?.has(member.node.id) === false ? 'stage ahead' : 'stage'}>
          <GraphNode position={member} marking={marking} />
        </li>
      ))}
    </ol>
  )
}

function GuardLabel({ position: { node }, marking }: NodeProps) {
  const guard = guardOf(node)
  return (
    <span class={marking.marks?.has(node.id) ? 'guard taken' : 'guard'} title={guard}>
      <span>{guard ? `if ${guard}` : 'otherwise'}</span>
    </span>
  )
}

function Branches({ position: { node, members }, marking, guarded }: NodeProps & { guarded?: boolean }) {
  const [whole, setWhole] = useState(members.length <= BRANCHES_SHOWN + 1)
  const decidedBy = marking.marks?.get(node.id)?.branch
  function standsOut(member: Position): boolean {
    const mark = marking.marks?.get(member.node.id)
    const isChosen = guarded ? mark !== undefined : member.node.id === decidedBy
    return isChosen || mark?.state === 'failed' || marking.holdsFocus(member)
  }
  const shown = members.filter((member) => whole || member.order < BRANCHES_SHOWN || standsOut(member))
  return (
    <ul class={guarded ? 'branches guarded' : 'branches'}>
      {shown.map((member) => (
        <li key={member.node.id} class="branch">
          {guarded && <GuardLabel position={member} marking={marking} />}
          <GraphNode position={member} marking={marking} />
        </li>
      ))}
      {shown.length < members.length && (
        <li class="branch">
          <button type="button" class="button small" onClick={() => setWhole(true)}>
            {count(members.length - shown.length)} more
          </button>
        </li>
      )}
    </ul>
  )
}

const MEMBERS: Record<Layout, (props: NodeProps) => ComponentChildren> = {
  steps: Steps,
  branches: Branches,
  choices: (props) => <Branches {...props} guarded />,
  body: ({ position: { members }, marking }) => (
    <div class="body">{members[0] && <GraphNode position={members[0]} marking={marking} />}</div>
  ),
}

function Container({ position, marking, layout }: NodeProps & { layout: Layout }) {
  const open = marking.isOpen(position)
  const Members = MEMBERS[layout]
  return (
    <div class={`container ${kindOf(position.node)}`}>
      <div class="container-heading">
        <NodeButton position={position} shape="title" marking={marking} />
        <button
          type="button"
          class="button plain small fold-toggle"
          tabIndex={-1}
          title={`${open ? 'Fold' : 'Unfold'} ${position.node.id}`}
          aria-expanded={open}
          onClick={() => marking.onToggle(position)}
        >
          <Icon name="chevron" />
        </button>
      </div>
      {open && <Members position={position} marking={marking} />}
      <Progress position={position} marking={marking} />
    </div>
  )
}

export function GraphNode({ position, marking }: NodeProps) {
  const { node, compensation } = position
  const { layout } = viewOf(node)
  if (layout) return <Container position={position} marking={marking} layout={layout} />
  return (
    <div class={compensation ? 'leaf undoable' : 'leaf'}>
      <NodeButton position={position} shape="step" marking={marking} />
      {compensation && <NodeButton position={compensation} shape="undo" marking={marking} />}
    </div>
  )
}
