import type { KeyScope } from './generated.ts'

export const KEY_SCOPES: KeyScope[] = ['read', 'write', 'execute', 'worker', 'admin']

/** Where the deployment's admin key works if a request names no project. */
export const DEFAULT_PROJECT = 'default'
