import { type ModelUsage, type StepContext, when, workflow } from 'stepward'

/** Wrap your provider's client in this. Pass `signal` on, so that a ceiling or a cancel ends the call. */
export type Model = (prompt: string, signal: AbortSignal) => Promise<{ text: string; usage: ModelUsage }>

export function researchWorkflow(model: Model) {
  const ask = (ctx: StepContext, name: string, prompt: string) =>
    ctx.withSpan(name, async (span) => {
      const { text, usage } = await model(prompt, ctx.signal)
      // The engine hears of this within milliseconds, while the step is still running.
      span.setUsage(usage)
      span.setOutput(text)
      return text
    })

  return workflow<{ topic: string }>({ id: 'research', limits: { maxCostUsd: 0.25, runTimeoutMs: 600_000 } })
    .agent(
      'gather',
      // This loop has no bound of its own: if the model never says DONE, the cost ceiling aborts it.
      async (ctx, { topic }) => {
        const notes = (ctx.checkpoint as string[] | undefined) ?? []
        for (;;) {
          const note = await ask(ctx, 'search', `Find one more fact on ${topic}, or say DONE.\n${notes.join('\n')}`)
          if (note === 'DONE') return notes
          notes.push(note)
          // After a crash, the next attempt goes on from here and does not pay for these notes again.
          await ctx.saveCheckpoint(notes)
        }
      },
      { retry: { maxAttempts: 3 } },
    )
    .loop(
      'rounds',
      { maxIterations: 4, until: when('steps.revise.output.review', 'eq', 'APPROVED'), onMax: 'fail' },
      (body) =>
        body.agent(
          'revise',
          async (ctx, { notes, feedback }: { notes: string[]; feedback: string }) => {
            const report = await ask(ctx, 'write', `Write a report.\nNotes: ${notes.join(' ')}\nFeedback: ${feedback}`)
            return { report, review: await ask(ctx, 'review', `Review this, or say APPROVED.\n${report}`) }
          },
          { input: { notes: '${steps.gather.output}', feedback: '${steps.revise.output.review ?? "none"}' } },
        ),
    )
    .output('${steps.rounds.output.report}')
}
