import { isStepCount, streamText } from 'ai'
import { type StepContext, when, workflow } from 'stepward'
import { beginTurn, durable, endTurn, readPrompt } from 'stepward/ai'
import { engineClient } from 'stepward/server'
import { modelOf } from './model.ts'
import { tellStaff, tools } from './tools.ts'

const WEEK_MS = 7 * 86_400_000
const TURNS_REMEMBERED = 20

async function answer(ctx: StepContext, turn: number) {
  // The run's stream is the transcript, so the model remembers what the customer saw, stopped turns included.
  const fromStep = `turns[${Math.max(0, turn - TURNS_REMEMBERED)}]`
  const transcript = engineClient(ctx.env).runs.stream(ctx.runId, { fromStep, follow: false })
  const result = streamText({
    ...durable(ctx, 'ai', {
      model: modelOf(ctx.env),
      tools,
      toolOptions: { refund: { retry: { maxAttempts: 5 } } },
      toolApproval: { refund: 'user-approval' },
      onApproval: ({ question, link }, step) => tellStaff(step, `${question} ${link}`),
    }),
    instructions: "You answer a lamp shop's customers, briefly. Look an order up before you refund it.",
    messages: await readPrompt(transcript),
    stopWhen: isStepCount(8),
  })
  return result.text
}

export const chat = workflow({ id: 'support-chat', limits: { maxCostUsd: 0.5 } }).loop(
  'turns',
  { maxIterations: 1_000 },
  (round) =>
    round
      .waitFor('message', {
        event: 'message',
        key: '${run.run_id}',
        timeoutMs: WEEK_MS,
        onTimeout: 'continue',
        endWhen: when('steps.message.status', 'eq', 'timed_out'),
      })
      .sequence(
        'turn',
        (steps) =>
          steps.step('begin', beginTurn, { input: '${steps.message.output}' }).parallel(
            'race',
            (race) =>
              race
                .agent('answer', answer, { input: '${iter.index}' })
                // A Stop that comes too late must not end the next turn.
                .waitFor('stop', { event: 'stop', key: '${run.run_id}', timeoutMs: WEEK_MS, acceptParked: false }),
            { endsWith: ['answer', 'stop'] },
          ),
        { onError: 'continue' },
      )
      .step('end', endTurn, { input: '${steps.turn.status}' }),
)
