import { all, when, workflow } from 'stepward'

export interface Desk {
  write(ticket: string, notes?: string): Promise<string>
  /** The reviewer answers with an event keyed by `draftId`: `approve`, `reject` `{ notes }` or `edit` `{ text }`. */
  show(draftId: string, text: string): Promise<void>
  remind(draftId: string): Promise<void>
  send(ticket: string, text: string): Promise<void>
}

const DAY_MS = 86_400_000
const DRAFT_ID = '${input.ticket}/${iter.index}'
const approved = when('steps.answer.review.event', 'eq', 'approve')
const edited = all(when('steps.answer.review.event', 'eq', 'edit'), when('steps.answer.review.output.text', 'exists'))

export const replyWorkflow = (desk: Desk) =>
  workflow<{ ticket: string }>({ id: 'support_reply' })
    .loop('rounds', { maxIterations: 5, until: approved, onMax: 'fail' }, (round) =>
      round
        // `answer` comes later in the round, so here it is the answer to the draft before.
        .switch('draft', (cases) =>
          cases
            .step('take_edit', (_ctx, text: string) => text, {
              when: edited,
              input: '${steps.answer.review.output.text}',
            })
            .agent(
              'write',
              (_ctx, { ticket, notes }: { ticket: string; notes: string | null }) =>
                desk.write(ticket, notes ?? undefined),
              { input: { ticket: '${input.ticket}', notes: '${steps.answer.review.output.notes}' } },
            ),
        )
        .step('show', (_ctx, { id, text }) => desk.show(id, text), {
          input: { id: DRAFT_ID, text: '${steps.draft.output}' },
        })
        // The review ends the race, and stops a reminder that is not yet due.
        .parallel(
          'answer',
          (race) =>
            race
              .waitFor('review', {
                event: ['approve', 'reject', 'edit'],
                // The key ties an answer to one draft, and `acceptSince` ignores any that came before it was shown.
                key: DRAFT_ID,
                acceptSince: 'show',
                timeoutMs: 3 * DAY_MS,
              })
              .sequence('reminder', (steps) =>
                steps
                  .sleep('one_day', { ms: DAY_MS })
                  .step('remind', (_ctx, id) => desk.remind(id), { input: DRAFT_ID, onError: 'continue' }),
              ),
          { endsWith: ['review'] },
        )
        .output('${steps.draft.output}'),
    )
    .step('send', (_ctx, { ticket, text }) => desk.send(ticket, text), {
      input: { ticket: '${input.ticket}', text: '${steps.rounds.output}' },
      effect: 'at_most_once',
    })
