import { expect, test } from 'vitest'
import { isWithin, memberOf, Plan, parentOf, stepAt } from '../../src/definition/plan.ts'
import { each, fan, loop, pick, seq, task } from './nodes.ts'

const undone = (id) => task(id, { compensate: { id: `undo_${id}` } })
const plan = new Plan({
  steps: [
    undone('charge'),
    each(seq('order', [task('pack'), fan(undone('label'), loop(pick(task('poll'))))]), { id: 'orders' }),
    each(each(undone('cell'), { id: 'row' }), { id: 'grid' }),
  ],
  on_failure: seq('tidy', [task('notify')]),
})

test.each([
  ['charge', 'charge', [], ''],
  ['undo_charge', 'undo_charge', [], 'charge'],
  ['orders[3]', 'order', [3], 'orders'],
  ['orders[3]/fan/label', 'label', [3], 'orders[3]/fan'],
  ['orders[3]/fan/label/undo_label', 'undo_label', [3], 'orders[3]/fan/label'],
  ['orders[3]/fan/again[10]/pick/poll', 'poll', [3, 10], 'orders[3]/fan/again[10]/pick'],
  ['grid[0][7]', 'cell', [0, 7], 'grid[0]'],
  ['grid[0][7]/undo_cell', 'undo_cell', [0, 7], 'grid[0][7]'],
  ['tidy', 'tidy', [], undefined],
  ['tidy/notify', 'notify', [], 'tidy'],
])('%s is the key of %s', (key, id, indices, parentKey) => {
  const step = plan.findStep(key)
  expect(step).toMatchObject({ key, node: { id }, indices })
  expect(stepAt(plan.position(id), [...indices, 99])).toMatchObject({ key, indices })
  expect(parentOf(step)?.key).toBe(parentKey)
})

test.each([
  'pack',
  'orders[]',
  'orders[03]',
  'orders[-1]',
  'orders[3]/order',
  'orders/pack',
  'orders[3]/fan/again[0]',
  'charge[0]',
  'charge/undo_charge',
  'grid[0][]',
  'constructor',
])('%s is the key of nothing', (key) => {
  expect(plan.findStep(key)).toBeUndefined()
})

test.each([
  ['', 1, 'orders'],
  ['orders', 12, 'orders[12]'],
  ['orders[12]', 1, 'orders[12]/fan'],
  ['orders[12]/fan', 1, 'orders[12]/fan/again'],
  ['orders[12]/fan/again', 4, 'orders[12]/fan/again[4]/pick'],
  ['grid[2]', 5, 'grid[2][5]'],
])('in "%s", member %i is %s', (key, index, memberKey) => {
  expect(memberOf(plan.step(key), index).key).toBe(memberKey)
})

test('a member past the last is a fault', () => {
  expect(() => memberOf(plan.step('orders[0]'), 2)).toThrow('member 2 of orders[0]')
})

test('positions know what holds them', () => {
  const inside = (outer) => plan.positions().flatMap((inner) => (isWithin(inner, outer) ? [inner.node.id] : []))
  expect(inside(plan.position('fan'))).toEqual(['fan', 'label', 'undo_label', 'again', 'pick', 'poll'])
  expect(inside(plan.root)).not.toContain('tidy')
  expect(plan.position('poll')).toMatchObject({ top: 1, onFailure: false })
  expect(plan.position('notify')).toMatchObject({ top: 3, onFailure: true })
})
