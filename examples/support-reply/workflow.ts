import { when, workflow } from 'stepward'

export interface Desk {
  write(ticket: string, notes?: string): Promise<string>
  /** The reviewer answers with an event keyed by `draftId`: `approve`, `reject` `{ notes }` or `edit` `{ text }`. */
  show(draftId: string, text: string): Promise<void>
  send(ticket: string, text: string): Promise<void>
}

type Previous = { decision: string; feedback: { notes?: string; text?: string } | null } | null

export function replyWorkflow(desk: Desk) {
  const round = workflow<{ ticket: string; draftId: string; previous: Previous }>({ id: 'reply_round' })
    .agent('draft', (_ctx, { ticket, previous }) => {
      const edited = previous?.decision === 'edit' ? previous.feedback?.text : undefined
      return edited ?? desk.write(ticket, previous?.feedback?.notes)
    })
    .step('show', (_ctx, { id, text }) => desk.show(id, text), {
      input: { id: '${input.draftId}', text: '${steps.draft.output}' },
    })
    .waitFor('review', {
      event: ['approve', 'reject', 'edit'],
      // The key ties an answer to one draft, and `acceptSince` ignores any that came before it was shown.
      key: '${input.draftId}',
      acceptSince: 'show',
      timeoutMs: 3 * 86_400_000,
    })
    .output({ text: '${steps.draft.output}', decision: '${steps.review.event}', feedback: '${steps.review.output}' })

  const approved = when('steps.round.output.decision', 'eq', 'approve')
  return workflow<{ ticket: string }>({ id: 'support_reply' })
    .loop('rounds', { maxIterations: 5, until: approved, onMax: 'fail' }, (body) =>
      body.subworkflow('round', {
        definition: round,
        input: {
          ticket: '${input.ticket}',
          draftId: '${input.ticket}/${iter.index}',
          previous: '${steps.round.output}',
        },
      }),
    )
    .step('send', (_ctx, { ticket, text }) => desk.send(ticket, text), {
      input: { ticket: '${input.ticket}', text: '${steps.rounds.output.text}' },
      effect: 'at_most_once',
    })
}
