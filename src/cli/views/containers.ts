import type { StepProgress } from '../../wire/runs.ts'
import { print } from '../terminal.ts'
import { elapsed, outcomeOf, status } from './format.ts'
import { printTable } from './table.ts'

/** How a container went, from its entry in `steps` or in the journal. */
export function describeContainer(
  container: Pick<StepProgress, 'branch' | 'exhausted'> & { failed?: number; cancelled?: number },
): string {
  const { branch, failed, cancelled, exhausted } = container
  const facts = [
    branch && `took ${branch}`,
    failed && `${failed} failed`,
    cancelled && `${cancelled} cancelled`,
    exhausted && 'ran out of rounds',
  ]
  return facts.filter(Boolean).join(', ')
}

/** The containers outside every item and round. Those inside are too many, and show in their attempts' keys. */
export function printContainers(steps: StepProgress[]): void {
  const containers = steps.filter(({ members }) => members)
  if (containers.length === 0) return
  print()
  printTable(containers, {
    CONTAINER: (step) => step.step_key ?? step.id,
    STATUS: (step) => status(outcomeOf(step)),
    ENDED: ({ members }) => members && `${members.ended}/${members.total}`,
    TOOK: (step) => step.started_at && elapsed(step.started_at, step.ended_at),
    RESULT: (step) => describeContainer({ ...step, failed: step.members?.failed, cancelled: step.members?.cancelled }),
  })
}
