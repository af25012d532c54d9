import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks'
import { useNow } from '../attention.ts'
import { count, counted, duration } from '../format.ts'
import type { Snapshot } from './history.ts'
import type { Row } from './row.ts'
import type { Rows } from './rows.ts'
import { type Scale, scaleOf, workOf } from './scale.ts'
import { findRows } from './search.ts'
import { type Line, ROW_PX, stretch, TimelineRow } from './timeline-row.tsx'

/** Only the rows in view are in the page. */
const ROWS_IN_VIEW = 18
const ROWS_BEYOND = 8
/** A row with more children than this begins folded. */
const OPEN_UP_TO = 12
/** A body's steps from code are all that there is to see of it, so it stays open for longer. */
const BODY_OPEN_UP_TO = 200
/** Items and rounds that hold steps of their own begin folded if there are more of them than this. */
const ITEMS_OPEN_UP_TO = 3
/** In a deeper tree each level is indented less, so that the names keep their room. */
const FULL_INDENT_UP_TO = 7
const FOLDS_DRAWN = 12

function beginsOpen({ children, parent, step, progress, made }: Row): boolean {
  const isItem = (progress || made) && parent && step.indices.length > parent.step.indices.length
  return (
    children.length <= (made ? BODY_OPEN_UP_TO : OPEN_UP_TO) && !(isItem && parent.children.length > ITEMS_OPEN_UP_TO)
  )
}

function flatten(roots: Row[], toggled: ReadonlyMap<string, boolean>): Line[] {
  const lines: Line[] = []
  const stack: Line[] = roots.map((row) => ({ row, depth: 0 })).reverse()
  for (let line = stack.pop(); line; line = stack.pop()) {
    const { id, children } = line.row
    if (children.length > 0) line.open = toggled.get(id) ?? beginsOpen(line.row)
    lines.push(line)
    if (line.open) for (const row of children.toReversed()) stack.push({ row, depth: line.depth + 1 })
  }
  return lines
}

function search(rows: Rows, text: string, onlyFailures: boolean): Line[] {
  return findRows(rows, text, onlyFailures).map((row) => ({ row, depth: 0, isAlone: true }))
}

/** A row just out of view slides in. One far away goes near the top, as the list's end may be below the window. */
function reveal(box: HTMLElement, index: number): void {
  const top = index * ROW_PX
  const nearest = Math.min(top, Math.max(box.scrollTop, top + ROW_PX - box.clientHeight))
  box.scrollTop = Math.abs(nearest - box.scrollTop) > 2 * ROW_PX ? top - 2 * ROW_PX : nearest
}

function Axis({ scale, start }: { scale: Scale; start: number }) {
  return (
    <div class="line axis" aria-hidden="true">
      <span>Step</span>
      <span class="track">
        {[0, 0.5, 1].map((place) => (
          <span key={place}>{place ? duration(scale.timeAt(place) - start) : 0}</span>
        ))}
        {scale.folds.slice(0, FOLDS_DRAWN).map(([from, to]) => (
          <i key={from} class="fold" style={stretch(scale, from, to)} title={`${duration(to - from)} idle, folded`} />
        ))}
      </span>
      <span class="number">Took</span>
      <span class="number usage">Tokens</span>
      <span class="number usage">Cost</span>
    </div>
  )
}

interface TimelineProps {
  snapshot: Snapshot
  rows: Rows
  selected: Row | undefined
  onSelect(id: string | undefined): void
}

export function Timeline({ snapshot: { run, attempts, extent }, rows, selected, onSelect }: TimelineProps) {
  const tree = useRef<HTMLDivElement>(null)
  const [first, setFirst] = useState(0)
  const [toggled, setToggled] = useState<ReadonlyMap<string, boolean>>(new Map())
  const [text, setText] = useState('')
  const [onlyFailures, setOnlyFailures] = useState(false)
  const searching = text !== '' || onlyFailures
  const lines = useMemo(
    () => (searching ? search(rows, text, onlyFailures) : flatten(rows.roots, toggled)),
    [rows, toggled, text, onlyFailures, searching],
  )
  const at = useMemo(() => lines.findIndex(({ row }) => row === selected), [lines, selected])

  const start = Date.parse(run.created_at)
  const clock = useNow(!run.ended_at)
  // This machine's clock may be behind the engine's.
  const now = run.ended_at ? Date.parse(run.ended_at) : Math.max(clock, Date.parse(run.updated_at))
  const work = useMemo(() => workOf(rows.byId.values()), [rows])
  const scale = scaleOf(work, start, now)

  const setOpen = (id: string, open: boolean): void => setToggled(new Map(toggled).set(id, open))

  // A new selection is brought into view, but a run that moves does not take the scroll bar from its reader.
  const isListed = at >= 0
  useLayoutEffect(() => {
    if (tree.current && isListed) reveal(tree.current, at)
  }, [selected?.id, isListed])
  useLayoutEffect(() => {
    if (isListed || !selected) return
    const opened = new Map(toggled)
    for (let above = selected.parent; above; above = above.parent) opened.set(above.id, true)
    setToggled(opened)
  }, [selected?.id, searching])

  function onKeyDown(event: KeyboardEvent): void {
    const line = lines[at]
    const parent = lines.findLastIndex(({ depth }, index) => index < at && depth < (line?.depth ?? 0))
    const targets: Record<string, number> = {
      ArrowDown: at + 1,
      ArrowUp: at - 1,
      PageDown: at + ROWS_IN_VIEW,
      PageUp: at - ROWS_IN_VIEW,
      Home: 0,
      End: lines.length - 1,
      ArrowRight: line?.open ? at + 1 : at,
      ArrowLeft: parent < 0 ? at : parent,
    }
    const target = targets[event.key]
    if (target === undefined || event.altKey || event.metaKey) return
    event.preventDefault()
    if (line && event.key === (line.open ? 'ArrowLeft' : 'ArrowRight') && line.open !== undefined) {
      setOpen(line.row.id, !line.open)
    } else onSelect(lines[Math.max(0, Math.min(lines.length - 1, target))]?.row.id)
  }

  const from = Math.max(0, Math.min(first, lines.length - ROWS_IN_VIEW) - ROWS_BEYOND)
  const shown = lines.slice(from, from + ROWS_IN_VIEW + 2 * ROWS_BEYOND)
  const indent = FULL_INDENT_UP_TO / Math.max(FULL_INDENT_UP_TO, ...shown.map(({ depth }) => depth))
  return (
    <section class="card timeline" aria-label="Timeline" aria-busy={extent === 'loading'}>
      <header class="card-heading">
        <h2>Timeline</h2>
        <span class="soft total">
          {extent === 'partial' && 'the first '}
          {searching ? `${count(lines.length)} found` : counted(attempts.length, 'attempt')}
          {extent === 'loading' && '…'}
        </span>
        <label class="check">
          <input type="checkbox" onChange={(event) => setOnlyFailures(event.currentTarget.checked)} /> Failures
        </label>
        <input
          type="search"
          aria-label="Find a step or an error"
          placeholder="Find a step or error"
          onInput={(event) => setText(event.currentTarget.value.trim())}
        />
      </header>
      <Axis scale={scale} start={start} />
      {lines.length === 0 ? (
        <p class="inset soft">{searching ? 'No step matches.' : 'No step has begun.'}</p>
      ) : (
        <div
          ref={tree}
          class="lines"
          role="tree"
          tabIndex={0}
          aria-label="Attempts and spans"
          aria-activedescendant={shown.some(({ row }) => row === selected) ? `row-${selected?.id}` : undefined}
          style={{ maxHeight: `${ROWS_IN_VIEW * ROW_PX}px` }}
          onScroll={(event) => setFirst(Math.floor(event.currentTarget.scrollTop / ROW_PX))}
          onKeyDown={onKeyDown}
        >
          <div style={{ height: `${lines.length * ROW_PX}px` }}>
            {shown.map((line, index) => (
              <TimelineRow
                key={line.row.id}
                line={line}
                index={from + index}
                indent={indent}
                selected={line.row === selected}
                scale={scale}
                now={now}
                onSelect={() => onSelect(line.row.id)}
                onToggle={() => setOpen(line.row.id, !line.open)}
              />
            ))}
          </div>
        </div>
      )}
    </section>
  )
}
