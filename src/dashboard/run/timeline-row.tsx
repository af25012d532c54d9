import { compact, count, counted, dollars, duration, words } from '../format.ts'
import { viewOf } from '../graph/kinds.ts'
import { Icon } from '../parts/icon.tsx'
import { StateIcon, toneOf } from '../parts/status.tsx'
import { errorTextOf, fullName, type Row, shortName } from './row.ts'
import type { Scale } from './scale.ts'

export const ROW_PX = 32

/** A row as the timeline shows it. `open` is absent for one that cannot be unfolded. */
export interface Line {
  row: Row
  depth: number
  open?: boolean
  /** Among search results there are no rows above it to say where it is. */
  isAlone?: boolean
}

export function stretch(scale: Scale, from: number, to: number): { left: string; width: string } {
  const left = scale.place(from)
  return { left: `${left * 100}%`, width: `${(scale.place(to) - left) * 100}%` }
}

/** One row for each item or round: not a later attempt of it, nor its compensation. */
const isMember = ({ step, attempt }: Row): boolean => !step.position.isCompensation && !attempt?.attempt

interface TimelineRowProps {
  line: Line
  index: number
  /** The share of the usual indentation that each level gets. */
  indent: number
  selected: boolean
  scale: Scale
  now: number
  onSelect(): void
  onToggle(): void
}

export function TimelineRow({ line, index, indent, selected, scale, now, onSelect, onToggle }: TimelineRowProps) {
  const { row, depth, open, isAlone } = line
  const { attempt, createdAt, startedAt, endedAt = now } = row
  const { progress, span, step } = row
  const error = isAlone && errorTextOf(row)
  return (
    // biome-ignore lint/a11y/useFocusableInteractive lint/a11y/useKeyWithClickEvents: the tree holds the focus and reads the keys
    <div
      id={`row-${row.id}`}
      class={`line ${toneOf(row.state)}`}
      role="treeitem"
      aria-level={depth + 1}
      aria-selected={selected}
      aria-expanded={open}
      style={{ top: `${index * ROW_PX}px`, height: `${ROW_PX}px` }}
      onClick={onSelect}
    >
      <span class="label" style={{ '--depth': depth * indent }}>
        <span class="twist" aria-hidden="true" onClick={open === undefined ? undefined : onToggle}>
          {open !== undefined && <Icon name="chevron" />}
        </span>
        <StateIcon state={row.state} />
        <span class="text" title={fullName(row)}>
          {isAlone ? fullName(row) : shortName(row)}
        </span>
        {attempt && attempt.attempt > 0 && <span class="tag">try {attempt.attempt + 1}</span>}
        {attempt?.kept && <span class="tag">{attempt.settled ? 'settled by hand' : 'kept'}</span>}
        {!span && step.position.isCompensation && <span class="tag">undo</span>}
        {!row.parent && step.position.onFailure && <span class="tag">on failure</span>}
        {row.isNotUndone && <span class="tag">not undone</span>}
        {row.child && <span class="tag">{words(row.state)}</span>}
        {row.state === 'stopped' && <span class="tag">stopped</span>}
        {row.progress?.exhausted && <span class="tag">ran out</span>}
        {progress && viewOf(step.node).layout === 'body' && row.children.length > 0 && (
          <span class="tag">{count(row.children.filter(isMember).length)}</span>
        )}
        {row.made ? <span class="tag">{counted(row.made, 'step')}</span> : null}
      </span>
      {error ? (
        <span class="error" title={error}>
          {error}
        </span>
      ) : (
        <span class="track">
          {(startedAt ?? endedAt) > createdAt && (
            <i class="queue" style={stretch(scale, createdAt, startedAt ?? endedAt)} />
          )}
          {startedAt !== undefined && (
            <i
              class={span ? 'span' : progress || row.made ? 'group' : 'work'}
              style={stretch(scale, startedAt, endedAt)}
            />
          )}
        </span>
      )}
      <span class="number">{row.state !== 'skipped' && duration(endedAt - (startedAt ?? createdAt))}</span>
      <span class="number usage">{row.tokens > 0 && compact(row.tokens)}</span>
      <span class="number usage">{dollars(row.cost, row.costIsPartial)}</span>
    </div>
  )
}
