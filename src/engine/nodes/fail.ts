import { render } from '../../definition/template.ts'
import type { FailNode } from '../../definition/types.ts'
import type { NodeBehaviour } from '../context.ts'
import { endStep } from '../frames.ts'
import { failure } from '../outcomes.ts'
import { scopeAt } from '../scope.ts'

export const fail: NodeBehaviour<FailNode> = {
  open(tx, step) {
    const rendered = render(step.node.message, scopeAt(tx.run, step))
    const message = typeof rendered === 'string' ? rendered : JSON.stringify(rendered)
    endStep(tx, step, failure(tx.run, { class: 'fatal', message }))
  },
}
