// NOT A REAL MODEL. Its answers and token counts are scripted, so the example needs no provider and costs nothing.
import { setTimeout } from 'node:timers/promises'
import type { Model } from './workflow.ts'

function answer(prompt: string): string {
  const factsKnown = prompt.match(/^Fact \d+/gm)?.length ?? 0
  // On the topic "everything" it never finds that it knows enough.
  if (prompt.startsWith('Find'))
    return factsKnown < 2 || prompt.includes('everything') ? `Fact ${factsKnown + 1}.` : 'DONE'
  if (prompt.startsWith('Write')) return prompt.endsWith('none') ? 'A first draft.' : 'A report with sources.'
  return prompt.includes('sources') ? 'APPROVED' : 'Name your sources.'
}

export const scriptedModel: Model = async (prompt, signal) => {
  await setTimeout(20, undefined, { signal })
  return {
    text: answer(prompt),
    usage: { model: 'claude-sonnet-4', provider: 'anthropic', inputTokens: 5_000, outputTokens: 500 },
  }
}
