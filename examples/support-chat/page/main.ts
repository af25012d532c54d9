// With React, `useChat({ transport, messages, resume: true })` takes the place of the class below.
import { AbstractChat, type ChatState, getToolName, isToolUIPart, type UIMessage } from 'ai/ui'
import { RunChatTransport } from 'stepward/ai/browser'

const element = <Kind extends HTMLElement>(selector: string) => document.querySelector(selector) as Kind

const TOOL_STATES: Record<string, string> = {
  'approval-requested': 'waiting for our staff to approve',
  'output-available': 'done',
  'output-denied': 'not approved',
  'output-error': 'did not finish',
}

function paragraphsOf(part: UIMessage['parts'][number]): HTMLElement[] {
  const paragraph = (className: string, textContent: string) => [
    Object.assign(document.createElement('p'), { className, textContent }),
  ]
  if (isToolUIPart(part)) return paragraph('tool', `${getToolName(part)}: ${TOOL_STATES[part.state] ?? 'working'}`)
  return part.type === 'text' && part.text ? paragraph('text', part.text) : []
}

function draw({ messages, status, error }: ChatState<UIMessage>): void {
  const articles = messages.map(({ role, parts }) => {
    const article = Object.assign(document.createElement('article'), { className: role })
    article.append(...parts.flatMap(paragraphsOf))
    return article
  })
  const isBusy = status === 'submitted' || status === 'streaming'
  element('#messages').replaceChildren(...articles)
  element('#error').textContent = error?.message ?? ''
  element<HTMLButtonElement>('#send').disabled = isBusy
  element<HTMLButtonElement>('#stop').disabled = !isBusy
  scrollTo(0, document.body.scrollHeight)
}

/** The AI SDK's chat, drawn again after each change to its state. */
class Chat extends AbstractChat<UIMessage> {
  constructor(transport: RunChatTransport, messages: UIMessage[]) {
    const plain: ChatState<UIMessage> = {
      messages,
      status: 'ready',
      error: undefined,
      pushMessage: (message) => Object.assign(state, { messages: [...state.messages, message] }),
      popMessage: () => Object.assign(state, { messages: state.messages.slice(0, -1) }),
      replaceMessage: (index, message) => Object.assign(state, { messages: state.messages.with(index, message) }),
      snapshot: (value) => structuredClone(value),
    }
    const state = new Proxy(plain, {
      set(target, name, value) {
        Reflect.set(target, name, value)
        draw(target)
        return true
      },
    })
    super({ transport, state })
    draw(state)
  }
}

async function newToken(): Promise<string> {
  const { token, error } = await (await fetch('/chats', { method: 'POST' })).json()
  if (!token) throw new Error(error)
  localStorage.setItem('chat', token)
  return token
}

function showError({ message }: Error): void {
  element('#error').textContent = message
}

async function open(): Promise<void> {
  const { id } = await (await fetch('/model')).json()
  element('#model').textContent =
    id === 'scripted' ? 'A scripted model answers here. Set OPENAI_API_KEY for a real one.' : `${id} answers here.`

  const token = localStorage.getItem('chat') ?? (await newToken())
  const transport = new RunChatTransport({ url: location.origin, token })
  const chat = new Chat(transport, await transport.loadMessages())
  element('#stop').onclick = () => transport.stop().catch(showError)
  element('form').onsubmit = (event) => {
    event.preventDefault()
    const input = element<HTMLInputElement>('input')
    void chat.sendMessage({ text: input.value })
    input.value = ''
  }
  await chat.resumeStream()
}

element('#new').onclick = () => newToken().then(() => location.reload(), showError)
open().catch(showError)
