import { createOpenAI } from '@ai-sdk/openai'
import type { StepwardEnv } from 'stepward'
import { scriptedModel } from './scripted-model.ts'

export function modelOf({ OPENAI_API_KEY: apiKey, OPENAI_BASE_URL: baseURL, OPENAI_MODEL }: StepwardEnv) {
  return apiKey ? createOpenAI({ apiKey, baseURL }).chat(OPENAI_MODEL) : scriptedModel
}
