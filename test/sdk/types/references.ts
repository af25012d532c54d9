// Compiled by types.test.ts and never run. Each `@ts-expect-error` is a mistake that the compiler must catch.
import { all, any, type Client, type Condition, type Json, not, type WorkflowBuilder, when, workflow } from 'stepward'
import { expectTypeOf } from 'vitest'
import { z } from 'zod'

declare const client: Client
const nothing = () => null
const once = { maxIterations: 1, onMax: 'fail' } as const

const base = () =>
  workflow<{ id: string; tags?: string[] }>({ id: 'base' })
    .step('load', async (_ctx, input) => ({ id: input.id, total: 3, lines: [{ sku: 'a' }], at: new Date() }))
    .step('loose', (): Json => null)
    .waitFor('paid', { event: 'paid', key: '${input.id}', timeoutMs: 1 })

// Templates
base().step('a', nothing, {
  input: { sku: '${steps.load.output.lines[0].sku}', text: 'n: ${steps.load.output.total}' },
})
base().step('a', nothing, { input: ['${steps.loose.output.any.thing}', '${steps.paid.output.amount}'] })
base().step('a', nothing, { input: '${steps.load.error.message ?? "none"} ${run.correlation.user_id} ${"${"}' })
base().step('a', nothing, { input: '${steps.loose.output["a.b"].c ?? input.tags[0] ?? 0}' })
base().step('a', nothing, { input: ['${steps.load.error.details.code}', '${run.scheduled_for}'] })
base().step('a', (_ctx, size) => expectTypeOf(size).toBeNumber(), { input: '${input.id.length}' })
// @ts-expect-error unknown step
base().step('a', nothing, { input: '${steps.lod.output}' })
// @ts-expect-error a step cannot read itself
base().step('a', nothing, { input: { deep: [{ er: 'x ${steps.a.output} y' }] } })
// @ts-expect-error a field that the output lacks
base().step('a', nothing, { input: '${steps.load.output.lines[0].price}' })
// @ts-expect-error a field that the declared input lacks
base().waitFor('a', { event: 'e', key: '${input.name}', timeoutMs: 1 })
// @ts-expect-error a bad fallback
base().sleepUntil('a', { at: '${steps.load.output.at ?? steps.later.output}' })
// @ts-expect-error `item` outside a foreach
base().step('a', nothing, { input: '${item}' })
// @ts-expect-error a rate key is a template too
base().step('a', nothing, { rate: { key: '${input.tenant}', max: 1, perMs: 1 } })
// @ts-expect-error and so is a concurrency key
base().step('a', nothing, { concurrency: { key: '${input.tenant}', max: 1 } })
// @ts-expect-error a sleep has no output
base().sleep('nap', { ms: 1 }).output('${steps.nap.output}')
// @ts-expect-error unknown step
base().waitFor('a', { event: 'e', key: 'k', timeoutMs: 1, acceptSince: 'draft' })

// Options
// @ts-expect-error misspelt
base().step('a', nothing, { effect: 'at_most_once', timeoutMs: 5 })
// @ts-expect-error misspelt, one level down
base().step('a', nothing, { retry: { maxAttempts: 2, initial_ms: 5 } })

// Inputs
base().step('a', (_ctx, input) => expectTypeOf(input).toEqualTypeOf<{ n: number; at: string; text: string }>(), {
  input: { n: '${steps.load.output.total}', at: '${steps.load.output.at}', text: '#${steps.load.output.total}' },
})
base().step('a', (_ctx, input: { amount: number }) => input, { input: { amount: '${steps.paid.output.amount}' } })
// @ts-expect-error the template gives a number
base().step('a', (_ctx, input: { n: string }) => input, { input: { n: '${steps.load.output.total}' } })
// @ts-expect-error the run's input has no `name`
base().step('a', (_ctx, input: { name: string }) => input)

// Guards
declare const anyGuard: Condition
base().sleep('a', { ms: 1, when: anyGuard })
base().sleep('a', { ms: 1, when: all(when('input.id', 'exists'), not(any(when('steps.load.output.total', 'gt', 1)))) })
base().step('a', () => ({ done: true }), { endWhen: when('steps.a.output.done', 'eq', true) })
// @ts-expect-error deep in a guard
base().sleep('a', { ms: 1, when: all(when('input.id', 'exists'), not(any(when('steps.load.output.sum', 'gt', 1)))) })
// @ts-expect-error `when` comes before the node
base().step('a', () => ({ done: true }), { when: when('steps.a.output.done', 'eq', true) })
// @ts-expect-error a field that the node's own output lacks
base().step('a', (_ctx) => ({ done: true }), { endWhen: when('steps.a.output.over', 'eq', true) })
// @ts-expect-error `in` takes a list
when('input.id', 'in', 'a')

base().sleep('a', { ms: 1, when: when('input.tags.length', 'gt', '${steps.load.output.total ?? 0}') })
base().sleep('a', { ms: 1, when: when('input.id', 'in', '${input.tags}') })
base().sleep('a', { ms: 1, when: when('input.tags', 'eq', ['a', { b: null }]) })
// @ts-expect-error a value's path is checked too
base().sleep('a', { ms: 1, when: not(when('steps.load.output.total', 'gt', '${input.limit}')) })
// @ts-expect-error and in a guard that is written out
base().sleep('a', { ms: 1, when: { path: 'input.id', op: 'eq', value: '${input.other}' } })
// @ts-expect-error a number has no length
base().sleep('a', { ms: 1, when: when('steps.load.output.total.length', 'gt', 0) })
// @ts-expect-error a boolean has no order
when('input.id', 'gt', true)

// Compensations
const charged = () => base().step('charge', () => ({ id: 'c' }), { retry: { anyThrow: true }, acceptsOlderInput: true })
charged().compensate('undo', (_ctx, input) => expectTypeOf(input).toEqualTypeOf<{ id: string | null; n: number }>(), {
  whenUnknown: true,
  prior: true,
  input: { id: '${steps.charge.output.id}', n: '${steps.load.output.total}' },
})
base().parallel('p', (branches) =>
  branches
    .step('b', () => 1)
    .compensate('undo', (_ctx, n) => expectTypeOf(n).toEqualTypeOf<number | null>(), {
      whenUnknown: true,
      input: '${steps.b.output}',
    }),
)
// @ts-expect-error a step in doubt has no output
charged().compensate('undo', (_ctx, id: string) => id, { whenUnknown: true, input: '${steps.charge.output.id}' })
// @ts-expect-error only a compensation has it
base().step('a', nothing, { pool: 'p', whenUnknown: true })

// Containers and children
const child = workflow({ id: 'child' })
  .step('price', (_ctx, line: { sku: string }) => ({ cents: line.sku.length }))
  .output('${steps.price.output}')

const whole = base()
  .parallel('both', (branches) => branches.step('left', () => 1).agent('right', () => ({ ok: true })))
  .foreach('each', { over: 'steps.load.output.lines' }, (body) => body.step('sku', (_ctx, line) => line.sku))
  .foreach('priced', { over: 'steps.load.output.lines' }, (body) => body.subworkflow('one', { definition: child }))
  .loop('rounds', { maxIterations: 3, onMax: 'succeed', until: when('steps.review.output.good', 'eq', true) }, (body) =>
    body.step('review', (_ctx, input) => ({ good: input.round > 1 }), {
      input: { round: '${iter.index}', last: '${steps.review.output ?? null}' },
    }),
  )
  .step('charge', () => ({ chargeId: 'c' }))
  .compensate('refund', (_ctx, id) => expectTypeOf(id).toBeString(), { input: '${steps.charge.output.chargeId}' })
  .output({
    left: '${steps.both.left.output}',
    right: '${steps.both.output.right.ok}',
    skus: '${steps.each.outputs}',
    cents: '${steps.priced.output[0].cents}',
    good: '${steps.rounds.output.good}',
  })

const { output } = await client.runs.startAndWait(whole, { id: 'o-1' })
expectTypeOf(output).toEqualTypeOf<{ left: number; right: boolean; skus: string[]; cents: number; good: boolean }>()
// @ts-expect-error the declared input
await client.runs.startAndWait(whole, { id: 1 })
// @ts-expect-error the input that a step asks for
await client.runs.start(child, {})
// @ts-expect-error no input
await client.runs.start(child)
await client.runs.start(workflow({ id: 'bare' }).step('a', nothing))
// @ts-expect-error no such branch
whole.output('${steps.both.middle.output}')
// @ts-expect-error a body's id is not visible after its loop
whole.output('${steps.review.output}')
// @ts-expect-error `over` leads nowhere
base().foreach('a', { over: 'steps.load.output.rows' }, (body) => body.step('b', nothing))
// @ts-expect-error a field that the item lacks
base().foreach('a', { over: 'input.tags' }, (body) => body.step('b', nothing, { input: '${item.sku}' }))
// @ts-expect-error a field that the round lacks
base().loop('a', { ...once, until: when('steps.b.output.x', 'exists') }, (body) => body.step('b', () => 1))
base().loop('a', { ...once, until: when('steps.b.output', 'exists') }, (body) => body.step('b', () => 1))
// @ts-expect-error `until` needs `onMax`
base().loop('a', { maxIterations: 1, until: when('steps.b.output', 'exists') }, (body) => body.step('b', () => 1))
whole.step('a', (_ctx, ranOut) => expectTypeOf(ranOut).toBeBoolean(), { input: '${steps.rounds.exhausted}' })
// @ts-expect-error only a loop can run out
whole.output('${steps.each.exhausted}')
// @ts-expect-error the child needs a `sku`
base().subworkflow('a', { definition: child, input: { id: '${input.id}' } })

// A schema object types the input.
workflow({ id: 'z', inputSchema: z.object({ n: z.number() }) }).step('a', (_ctx, { n }) => expectTypeOf(n).toBeNumber())
workflow({ id: 'j', inputSchema: { type: 'object', required: ['n'] } }).output('${input.n}')

// Steps get the input with its defaults, and a start may leave those out.
const purge = workflow({ id: 'purge', inputSchema: z.object({ table: z.string(), dryRun: z.boolean().default(true) }) })
  .step('a', (_ctx, input) => expectTypeOf(input).toEqualTypeOf<{ table: string; dryRun: boolean }>())
  .sleep('b', { ms: 1 })
  .output('${input.dryRun}')
await client.runs.start(purge, { table: 't' })
base().subworkflow('a', { definition: purge, input: { table: '${input.id}' } })
// @ts-expect-error a field with no default
await client.runs.start(purge, { dryRun: false })

// Steps made at run time are not checked.
let generated: WorkflowBuilder = workflow({ id: 'generated' })
for (let index = 1; index < 9; index++) {
  generated = generated.step(`s${index}`, (_ctx, n: number) => n + 1, { input: `\${steps.s${index - 1}.output}` })
}
generated.output('${steps.s8.output}')
