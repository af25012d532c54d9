// Only compiled, by `npm run typecheck`.
import { generateText, type LanguageModel, streamText, ToolLoopAgent, tool } from 'ai'
import type { StepContext } from 'stepward'
import { durable, stepOf } from 'stepward/ai'
import { z } from 'zod'

declare const ctx: StepContext
declare const model: LanguageModel

const tools = {
  pay: tool({
    inputSchema: z.object({ usd: z.number() }),
    execute: ({ usd }, options) => ({ usd, key: stepOf(options).idempotencyKey }),
  }),
}
const settings = durable(ctx, 'ai', {
  model,
  tools,
  toolOptions: { pay: { effect: 'at_most_once' } },
  toolApproval: { pay: ({ usd }) => (usd > 10 ? 'user-approval' : undefined) },
})

const { staticToolResults } = await generateText({ ...settings, prompt: 'hi' })
export const key: string | undefined = staticToolResults[0]?.output.key
// @ts-expect-error
export const absent = staticToolResults[0]?.output.absent

streamText({ ...durable(ctx, 'plain', { model }), prompt: 'hi' })
new ToolLoopAgent({ ...settings, instructions: 'Be brief' })
// @ts-expect-error
durable(ctx, 'ai', { model, tools, toolOptions: { absent: {} } })
