/** A value that follows the running code across its awaits. */
export interface AsyncContext<Value> {
  getStore(): Value | undefined
  run<Result, Args extends unknown[]>(value: Value, work: (...args: Args) => Result, ...args: Args): Result
}

/** `node:async_hooks` is looked up, not imported, so that the SDK still loads in a browser. There this gives nothing. */
export function createAsyncContext<Value>(): AsyncContext<Value> | undefined {
  const asyncHooks = globalThis.process?.getBuiltinModule?.('node:async_hooks')
  return asyncHooks && new asyncHooks.AsyncLocalStorage()
}
