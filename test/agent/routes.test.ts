import { requireWorkflowValue, route } from 'stepward/agent'
import { expect, test } from 'vitest'
import { last, thrownBy, workflowOf } from './support.ts'

const registered = (...routes) =>
  workflowOf(
    { id: 'from', run() {}, routes },
    last('fix', () => 1),
  ).nodes[0].routes
const shared = {}

test('route and route.to are plain unconditional jumps', () => {
  expect(route('repair')).toStrictEqual({ id: 'to-repair', targetNodeId: 'repair' })
  expect(route.to('repair')).toStrictEqual(route('repair'))
  expect(route.to('repair', 'mine')).toStrictEqual({ id: 'mine', targetNodeId: 'repair' })
})

// biome-ignore format: a table
const conditionals = [
  { make: (options) => route.toIfEqual('fix', 'a.0.b', 1, options), id: 'to-fix-if-a.0.b-is-1', yes: [{ a: [{ b: 1 }] }], no: [{ a: [{ b: '1' }] }, { a: [] }, { a: null }] },
  { make: (options) => route.toIfEqual('fix', 'a', shared, options), id: 'to-fix-if-a-is-object', yes: [{ a: shared }], no: [{ a: {} }] },
  { make: (options) => route.toIfEqualWith('fix', 'a', 'b.c', options), id: 'to-fix-if-a-equals-b.c', yes: [{ a: 1, b: { c: 1 } }, {}], no: [{ a: 1, b: { c: '1' } }, { a: null }] },
  { make: (options) => route.toIfDefined('fix', 'a', options), id: 'to-fix', yes: [{ a: null }, { a: 0 }], no: [{}, { a: undefined }] },
  { make: (options) => route.toIfError('fix', options), id: 'to-fix', yes: [{ error: '' }, { error: null }], no: [{}] },
  { make: (options) => route.toIfError('fix', { errorKey: 'a.why', ...options }), id: 'to-fix', yes: [{ a: { why: 0 } }], no: [{ error: 1 }] },
  { make: (options) => route.toIf('fix', options), id: 'to-fix', yes: [{ fix: 'x' }], no: [{ fix: 0 }, {}] },
  { make: (options) => route.toIfNotEmpty('fix', 'groups.0.items', options), id: 'to-fix', yes: [{ groups: [{ items: [0] }] }], no: [{ groups: [{ items: [] }] }, { groups: [{ items: 'text' }] }, {}] },
  { make: (options) => route.deliverIfReady('a', options), id: 'complete', yes: [{ a: null }, { a: 0 }, { a: '' }], no: [{}] },
  { make: (options) => route.deliverWhenComplete('a', options), id: 'complete', yes: [{ a: { type: 'complete', value: 0 } }], no: [{ a: { type: 'continue' } }, { a: null }, {}] },
]

test.each(conditionals)('$id matches $yes', ({ make, id, yes, no }) => {
  const [found] = registered(make())
  expect(found).toMatchObject({ id, conditionId: `from.${id}` })
  expect(found.targetNodeId).toBe(id === 'complete' ? undefined : 'fix')
  expect([...yes, ...no].map(found.when)).toEqual([...yes.map(() => true), ...no.map(() => false)])
})

test.each(conditionals)('explicit options win over the defaults of $id', ({ make }) => {
  const options = { id: 'mine', conditionId: 'why', description: 'In words' }
  expect(registered(make(options))[0]).toMatchObject(options)
})

test('the deliver helpers end with the value', () => {
  expect(route.deliver('a')).toStrictEqual({ id: 'complete', complete: expect.any(Function) })
  expect(route.deliver('a', { id: 'mine' }).id).toBe('mine')
  for (const a of [null, 0, '']) {
    expect(route.deliver('in.a').complete({ in: { a } })).toBe(a)
    expect(route.deliverIfReady('a').complete({ a })).toBe(a)
    expect(route.deliverWhenComplete('a').complete({ a: { type: 'complete', value: a } })).toBe(a)
  }
})

test('generated ids tell literals apart, and explicit ones keep a value out', () => {
  const ids = [1, '1', 1n, true, 'true', null, undefined].map((value) => route.toIfEqual('fix', 'a', value).id)
  expect(new Set(ids).size).toBe(ids.length)
  expect(JSON.stringify(registered(route.toIfEqual('fix', 'a', 'hunter2')))).toContain('hunter2')
  const named = route.toIfEqual('fix', 'a', 'hunter2', { id: 'known', conditionId: 'is-known' })
  expect(JSON.stringify(registered(named))).not.toContain('hunter2')
})

test('repeated ids get suffixes that skip ids in use, and absent ids stay absent', () => {
  const handwritten = (id) => ({ id, targetNodeId: 'fix' })
  const routes = registered(route('fix'), handwritten('to-fix'), route.toIf('fix'), handwritten('to-fix~3'), {
    targetNodeId: 'fix',
  })
  expect(routes.map(({ id }) => id)).toEqual(['to-fix', 'to-fix~2', 'to-fix~4', 'to-fix~3', undefined])
  expect(routes[2].conditionId).toBe('from.to-fix~4')
  expect(routes[4]).toStrictEqual({ targetNodeId: 'fix' })
})

test('routes that add puts first are named with the rest', () => {
  const workflow = workflowOf({ id: 'a', run() {}, routes: [route.toIf('a')] })
  const { routes } = workflow.add({ routes: { a: [route.toIfError('a')] } }).nodes[0]
  expect(routes.map(({ conditionId }) => conditionId)).toEqual(['a.to-a', 'a.to-a~2'])
})

test("a helper of the user's own may use both placeholders, which are filled once", () => {
  const retry = (id) => ({ id, conditionId: 'retry:{nid}/{rid}/{nid}', when: () => true, targetNodeId: 'fix' })
  expect(registered(retry('{nid}$&'))[0].conditionId).toBe('retry:from/{nid}$&/from')
  expect(registered({ conditionId: '{nid}!', targetNodeId: 'fix' })[0].conditionId).toBe('from!')
  expect(thrownBy(() => registered(retry(undefined)))).toMatchObject({ code: 'INVALID_WORKFLOW', nodeId: 'from' })
})

test('requireWorkflowValue returns the field or throws the contract error', () => {
  expect(requireWorkflowValue({ a: null }, 'a')).toBe(null)
  const error = thrownBy(() => requireWorkflowValue({}, 'a'))
  expect(error).toMatchObject({ name: 'WorkflowContractError', code: 'MISSING_VALUE' })
})
