import type { ModelProvider } from 'stepward/agent'

/** Answers this example's three prompts by rule, so that it runs with no network and no key. */
export function answerByRule(prompt: string): string {
  const facts = /Answer from this: (.*)/.exec(prompt)
  if (facts) return `Right now ${facts[1]}.`
  const draft = /^Add a sign-off to this: (.*)/.exec(prompt)
  if (draft) return `${draft[1]} Thank you for asking.`
  return JSON.stringify({ service: /billing|search/.exec(prompt.toLowerCase())?.[0] ?? null })
}

/** For a real model, use `fromAiSdk(openai('gpt-4o'))` in its place. */
export const offlineModel: ModelProvider = {
  async *stream(messages, { reportUsage }) {
    // Under a cost ceiling, a call that reports nothing counts as unpriced.
    reportUsage({ model: 'offline', costUsd: 0 })
    yield answerByRule(messages.at(-1)?.content ?? '')
  },
}
