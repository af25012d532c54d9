export type Fetch = (url: string, init: RequestInit) => Promise<Response>

/** A Worker's service binding, or anything else that is reached through a `fetch` method and has no address. */
export interface Binding {
  fetch: Fetch
}

export interface Transport {
  /** With no slash at the end. */
  base: string
  /** Where the engine is, for messages: "at https://…". */
  place: string
  fetch: Fetch
}

/** A binding ignores the host, but a request must have one. */
const URL_FOR_BINDINGS = 'https://stepward.invalid'

/** Not by `typeof`, since a binding from `ctx.exports` is a function too. */
export function isBinding(via: Fetch | Binding | undefined): via is Binding {
  return typeof (via as Partial<Binding> | undefined)?.fetch === 'function'
}

/** How to reach the engine: at `url` with the global `fetch` or another, or through a binding, which needs no `url`. */
export function transportTo(url: string | undefined, via?: Fetch | Binding): Transport {
  const base = (url ?? (isBinding(via) ? URL_FOR_BINDINGS : '')).replace(/\/+$/, '')
  if (!/^https?:\/\//i.test(base) || !URL.canParse(base)) {
    throw new TypeError(`url must be an http:// or https:// address; got ${JSON.stringify(url)}`)
  }
  // A binding's `fetch` must be called as its method, and the global one must not be called as anyone's.
  if (isBinding(via)) return { base, place: 'behind the binding', fetch: (address, init) => via.fetch(address, init) }
  if (via && typeof via !== 'function') {
    throw new TypeError(`fetch must be a function or a service binding; got ${typeof via} with no fetch method`)
  }
  return { base, place: `at ${new URL(base).origin}`, fetch: (address, init) => (via ?? fetch)(address, init) }
}
