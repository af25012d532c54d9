// Compiled by types.test.ts and never run. Each `@ts-expect-error` is a mistake that the compiler must catch.
import { type Client, type MemberBuilder, type WorkflowBuilder, when, workflow } from 'stepward'
import { expectTypeOf } from 'vitest'

declare const client: Client
const nothing = () => null
const one = () => 1
const once = { maxIterations: 1, onMax: 'succeed' } as const
const wait = { event: 'e', key: 'k', timeoutMs: 1 } as const
const big = when('input.size', 'gt', 9)
const orders = { over: 'input.orders' } as const

type Input = { size: number; region: string; orders: { id: string; lines: { sku: string }[] }[] }
const base = () => workflow<Input>({ id: 'base' }).step('load', () => ({ total: 3 }))

// Results
const nested = base()
  .sequence('last', (steps) => steps.step('a', one).step('b', (_ctx, n) => `${n + 1}`, { input: '${steps.a.output}' }))
  .sequence('guarded', (steps) => steps.step('c', one).step('d', () => 'text', { when: big }))
  .sequence('option', (steps) => steps.step('e', one), { output: { e: '${steps.e.output}' } })
  .switch('choice', (cases) =>
    cases
      .step('f', one, { when: big })
      .fail('refuse', { message: 'no ${input.region}', when: big })
      .sequence('g', (steps) => steps.sleep('h', { ms: 1 }).step('i', () => true)),
  )
  .sequence('chosen', (steps) => steps.step('j', () => 'text').switch('always', (cases) => cases.step('k', one)))
  .sequence('maybe', (steps) => steps.step('l', () => 'text').switch('some', (c) => c.step('m', one, { when: big })))
  .foreach('orders', { ...orders, tolerate: { count: 1 } }, (order) =>
    order
      .foreach('lines', { over: 'item.lines' }, (line) =>
        line.step('n', (_ctx, input) => input, { input: { id: '${items.orders.id}', sku: '${item.sku}' } }),
      )
      .output({ first: '${steps.lines.outputs[0]}', at: '${index}' }),
  )
  .parallel('race', (b) => b.step('o', one).parallel('p', (inner) => inner.step('q', one)), { endsWith: ['p'] })
  .output({
    last: '${steps.last.output}',
    guarded: '${steps.guarded.output}',
    option: '${steps.option.output.e}',
    choice: '${steps.choice.output}',
    branch: '${steps.choice.branch}',
    chosen: '${steps.chosen.output}',
    maybe: '${steps.maybe.output}',
    orders: '${steps.orders.outputs}',
    loser: '${steps.race.o.output}',
    winner: '${steps.race.p.q.output}',
  })
declare const input: Input
expectTypeOf((await client.runs.startAndWait(nested, input)).output).toEqualTypeOf<{
  last: string
  guarded: number | string
  option: number
  choice: number | boolean
  branch: 'f' | 'refuse' | 'g'
  chosen: number
  maybe: number | string
  orders: ({ first: { id: string; sku: string }; at: number } | null)[]
  loser: number | null
  winner: number
}>()
// @ts-expect-error from outside, only a container's own result is read
nested.output('${steps.a.output}')
// @ts-expect-error and not through it
nested.output('${steps.last.a.output}')

// Reads
base().sequence('s', (s) => s.step('a', one).parallel('p', (p) => p.step('b', nothing, { input: '${steps.a.output}' })))
// @ts-expect-error a later step
base().sequence('s', (s) => s.step('a', nothing, { input: '${steps.b.output}' }).step('b', one))
// @ts-expect-error another branch
base().parallel('p', (p) => p.step('a', one).step('b', nothing, { input: '${steps.a.output}' }))
// @ts-expect-error another case
base().switch('s', (s) => s.step('a', one, { when: big }).fail('b', { message: '${steps.a.output}' }))
// @ts-expect-error nor from a compensation
base().parallel('p', (p) => p.step('a', one).step('b', one).compensate('c', nothing, { input: '${steps.a.output}' }))
// @ts-expect-error a sequence's output is checked
base().sequence('s', (s) => s.step('a', one), { output: '${steps.a.output.x}' })
// @ts-expect-error in either form
base().sequence('s', (s) => s.step('a', one).output('${steps.b.output}'))
// @ts-expect-error branches have no output
base().parallel('p', (p) => p.step('a', one).output(1))
// @ts-expect-error no such branch
base().parallel('p', (p) => p.step('a', one), { endsWith: ['b'] })
// @ts-expect-error one or the other
base().foreach('f', { ...orders, tolerate: { count: 1, percent: 1 } }, (f) => f.step('a', one))
base().foreach('f', orders, (f) =>
  // @ts-expect-error `item` is the nearest one
  f.foreach('g', { over: 'item.lines' }, (g) => g.step('a', nothing, { input: '${item.id}' })),
)
// @ts-expect-error no such foreach
base().foreach('f', orders, (f) => f.step('a', nothing, { input: '${items.g}' }))
base().foreach('f', orders, (f) =>
  f.loop('l', once, (l) => l.step('a', (_ctx, { id }) => expectTypeOf(id).toBeString())),
)
base().sequence('s', (s) => s.step('a', () => ({ done: true }), { endWhen: when('steps.a.output.done', 'eq', true) }))
base().waitFor('w', wait).compensate('refund', nothing, { input: '${steps.w.output.id}' })

// A nested step's needs are the run's.
const needy = workflow({ id: 'needy' }).switch('s', (s) => s.sequence('t', (t) => t.step('a', (_ctx, n: number) => n)))
await client.runs.start(needy, 1)
// @ts-expect-error it takes a number
await client.runs.start(needy, 'one')

// The round before
const page = () => ({ next: 'cursor' })
base().loop('l', { ...once, until: when('steps.b.output.next', 'exists') }, (l) =>
  l
    .step('a', (_ctx, cursor: string | null) => cursor, { input: '${steps.b.output.next}' })
    .step('b', page, { input: ['${steps.b.output.next}', '${steps.l_body.output.next}', '${iter.index}'] })
    .step('c', (_ctx, _why: string) => page(), { input: '${steps.c.error.message ?? ""}' }),
)
base().loop('l', once, (l) =>
  l
    .foreach('f', orders, (f) => f.step('a', nothing, { input: ['${steps.f.outputs}', '${steps.c.output.next}'] }))
    .loop('m', once, (m) => m.parallel('p', (p) => p.step('b', page, { input: ['${steps.b.output}', '${steps.c}'] })))
    .step('c', page),
)
base().loop('l', { ...once, until: when('steps.a.output.next', 'exists') }, (l) =>
  l.sequence('s', (s) => s.step('a', page)),
)
base().loop('l', { ...once, until: when('steps.l_body.output', 'gt', 1) }, (l) => l.step('a', page).step('b', one))
// @ts-expect-error a body of one node is no sequence
base().loop('l', { ...once, until: when('steps.l_body.output', 'exists') }, (l) => l.step('a', page))
// @ts-expect-error a step that never comes
base().loop('l', once, (l) => l.step('a', nothing, { input: '${steps.c.output}' }).step('b', page))
// @ts-expect-error a field that the later step lacks
base().loop('l', once, (l) => l.step('a', nothing, { input: '${steps.b.output.last}' }).step('b', page))
// @ts-expect-error another branch has no round before
base().loop('l', once, (l) => l.parallel('p', (p) => p.step('a', nothing, { input: '${steps.b}' }).step('b', page)))
// @ts-expect-error nor has an item
base().loop('l', once, (l) => l.foreach('f', orders, (f) => f.step('a', nothing, { input: '${steps.a}' })))
// @ts-expect-error nor the inside of a later container
base().loop('l', once, (l) => l.step('a', nothing, { input: '${steps.b}' }).sequence('s', (s) => s.step('b', page)))
// @ts-expect-error nor the loop itself
base().loop('l', once, (l) => l.step('a', nothing, { input: '${steps.l.outputs}' }))
// @ts-expect-error `acceptSince` names a step of this round
base().loop('l', once, (l) => l.waitFor('w', { ...wait, acceptSince: 'b' }).step('b', page))

// onFailure
base().onFailure((steps) =>
  steps
    .step('a', (_ctx, input) => expectTypeOf(input).toEqualTypeOf<[string, string, string, number]>(), {
      input: ['${run.error}', '${run.error_code}', '${run.failed_step}', '${steps.load.output.total}'],
    })
    .foreach('f', orders, (f) => f.step('b', nothing, { input: ['${run.error}', '${run.run_id}', '${steps.a}'] })),
)
// @ts-expect-error only there
base().step('a', nothing, { input: '${run.error}' })
// @ts-expect-error it cannot change the run's status
base().onFailure((steps) => steps.step('a', nothing, { endWhen: big }))

// A lone path for a number or a name
workflow({ id: 'w', limits: { maxCostUsd: '${input.budget}', concurrency: { max: '${input.max}' } } })
base()
  .sleep('a', { ms: '${input.size}' })
  .waitFor('b', { ...wait, timeoutMs: '${steps.load.output.total ?? 5}' })
  .step('c', nothing, { pool: '${input.region}', rate: { key: 'k', max: '${steps.b.output}', perMs: 1 } })
  .subworkflow('d', { definition: '${input.region}' })
// @ts-expect-error not a number
base().sleep('a', { ms: '${input.region}' })
// @ts-expect-error not a path
base().sleep('a', { ms: '5' })
// @ts-expect-error not a name
base().step('a', nothing, { pool: '${input.size}' })
// @ts-expect-error no such field
base().subworkflow('a', { definition: '${input.kind}' })

// Remote steps
type Text = { text: string }
const toScore = { pool: 'p', input: { text: '${input.region}' } } as const
const scored = () => base().remote<Text, { score: number }>('score', toScore)
scored().step('a', (_ctx, input) => expectTypeOf(input).toEqualTypeOf<[number, number]>(), {
  input: ['${steps.score.output.score}', '${steps.load.output.total}'],
})
scored()
  .remote<Text, string>('label', toScore)
  .step('a', (_ctx, score) => expectTypeOf(score).toBeNumber(), { input: '${steps.score.output.score}' })
  .step('b', (_ctx, label: string) => label, { input: '${steps.label.output}' })
base()
  .parallel('p', (p) => p.remote<Input, number>('a', { pool: 'p' }).step('b', () => 'text'), { endsWith: ['a', 'b'] })
  .step('c', (_ctx, n) => expectTypeOf(n).toEqualTypeOf<number | null>(), { input: '${steps.p.a.output}' })
base().loop('l', { ...once, until: when('steps.b.output', 'gt', 1) }, (l) =>
  l.step('a', nothing, { input: '${steps.b.output}' }).remote<Input, number>('b', { pool: 'p' }),
)
// @ts-expect-error a field that its output lacks
scored().output('${steps.score.output.label}')
// @ts-expect-error its output is a number
scored().step('a', (_ctx, text: string) => text, { input: '${steps.score.output.score}' })
// @ts-expect-error with the id as a type argument, no other id passes for it
base().remote<Text, number, 'score'>('score', toScore).output('${steps.scor.output}')
// @ts-expect-error with no type arguments, its paths are checked
base().remote('score', { pool: 'p', input: '${steps.lod.output}' })
// @ts-expect-error the run's input is no Text
base().remote<Text, number>('score', { pool: 'p' })
// @ts-expect-error nor is this
base().remote<Text, number>('score', { pool: 'p', input: { txt: '${input.region}' } })
// @ts-expect-error it needs a pool
base().remote('score', {})

// Members made at run time are not checked.
base()
  .sequence('s', (steps) => {
    let chain: MemberBuilder = steps
    for (const id of ['a', 'b']) chain = chain.step(id, nothing, { input: '${steps.load.output}' })
    return chain
  })
  .parallel('p', (branches) => {
    for (const id of ['c', 'd']) branches.waitFor(id, wait)
  })
  .output(['${steps.s.output.x}', '${steps.p.c.event}'])
let generated: WorkflowBuilder = workflow({ id: 'generated' })
generated = generated.remote<Text, number>('a', toScore).foreach('f', orders, (f) => f.step('b', one).step('c', one))
generated = generated.onFailure((steps) => steps.step('d', nothing))
