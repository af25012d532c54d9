import { validateDocument } from '../../src/definition/validate.ts'
import { refusalOf } from './support.ts'

export const task = (id, fields = {}) => ({ id, kind: 'task', ...fields })
export const sleep = (id, ms: unknown = 1) => ({ id, kind: 'sleep', ms })
export const wait = (fields = {}) => ({ id: 'w', kind: 'wait_event', event: 'e', key: 'k', timeout_ms: 1, ...fields })
export const each = (body, fields = {}) => ({ id: 'each', kind: 'foreach', over: 'input', body, ...fields })
export const loop = (body, fields = {}) => ({ id: 'again', kind: 'loop', max_iterations: 2, body, ...fields })
export const fan = (...branches) => ({ id: 'fan', kind: 'parallel', branches })
export const pick = (...branches) => ({ id: 'pick', kind: 'switch', branches })
export const seq = (id, steps, fields = {}) => ({ id, kind: 'sequence', steps, ...fields })
export const reader = (path) => task('r', { input: `\${${path}}` })
export const exists = (path = 'input') => ({ path, op: 'exists' })
export const many = (count, make) => Array.from({ length: count }, (_, index) => make(index))
export const refusalOfBody = (body) => refusalOf(() => validateDocument({ id: 'flow', body }))
