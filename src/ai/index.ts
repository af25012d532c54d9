/** `stepward/ai`: the AI SDK's tool loop as steps of a run, and the workflow's side of a chat. */
export type { ApprovalRequest } from './approvals.ts'
export { beginTurn, endTurn, readPrompt } from './chat/workflow-steps.ts'
export { type DurableOptions, type DurableSettings, durable } from './durable.ts'
export { stepOf } from './tool-steps.ts'
