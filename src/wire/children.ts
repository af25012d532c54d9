import type { RunDetail, Wait } from './runs.ts'

export type { ChildRun } from './generated.ts'

/** The open waits of a run and of the children read with it, each by the key with which a signal to that run reaches it. */
export function waitsInTree({ waits, children }: Pick<RunDetail, 'waits' | 'children'>): Wait[] {
  const under = (children?.runs ?? []).flatMap((child) =>
    child.waits.map((wait) => ({ ...wait, step_key: `${child.step_key}/${wait.step_key}` })),
  )
  return [...waits, ...under]
}
