import type { Inspector } from '../harness/inspector.ts'

/** What every compared engine does. A step's body is always "add one". */
export interface System {
  /** One run of that many steps in a row, each fed by the one before. Resolves to the last output. */
  chain(steps: number, seed: number): Promise<unknown>
  /** One run with a parallel step for each number below `width`. Resolves to their outputs, in order. */
  fanOut(width: number): Promise<unknown>
  /** Starts a run that waits for one event and ends with its payload. */
  waiter(): Promise<Waiter>
  inspector?: Inspector
}

export interface Waiter {
  result: Promise<unknown>
  send(payload: number): Promise<unknown>
}

export async function post<Answer>(url: string, body: unknown): Promise<Answer> {
  const headers = { 'content-type': 'application/json' }
  const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify(body) })
  if (!response.ok) throw new Error(`POST ${url}: ${response.status} ${await response.text()}`)
  return (await response.json()) as Answer
}

/** For an engine that is embedded in an app, which serves `AppRoutes`. */
export function appAt(url: string): System {
  return {
    chain: (steps, seed) => post(`${url}/chain`, { steps, seed }),
    fanOut: (width) => post(`${url}/fanOut`, { width }),
    async waiter() {
      const id = await post(`${url}/startWaiter`, {})
      return { result: post(`${url}/result`, { id }), send: (payload) => post(`${url}/send`, { id, payload }) }
    },
  }
}
