/** `stepward/ai/browser`: the page's side of a chat. */
export { RunChatTransport } from './chat/transport.ts'
