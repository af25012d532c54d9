import { describe, expect, test } from 'vitest'
import { RenderError } from '../../src/common/errors.ts'
import { MAX_VALUE_BYTES } from '../../src/common/limits.ts'
import { parsePath, readPath } from '../../src/definition/path.ts'
import { render, renderKey, renderStrict } from '../../src/definition/template.ts'
import { lazyArray, nested } from './support.ts'

const failed = { status: 'failed', error: { class: 'fatal', message: 'no stock' } }
const done = { status: 'succeeded', output: { n: 1 } }
const scope = {
  input: {
    n: 5,
    zero: 0,
    no: false,
    empty: '',
    nil: null,
    'a.b': 'dot',
    größe: 'L',
    'x-id': 'h',
    list: [{ sku: 'A' }],
    sly: '${input.n} $&',
  },
  steps: {
    done,
    failed,
    skipped: { status: 'skipped' },
    fan: { ...failed, good: done, bad: failed, output: { good: done.output, bad: null } },
  },
}

describe('paths', () => {
  test.each([
    ['input.list[0].sku', 'A'],
    ['input["a.b"]', 'dot'],
    ['input.größe', 'L'],
    ['input.x-id', 'h'],
    ['input.nil', null],
    ['input.nil.x', undefined],
    ['input.list[1]', undefined],
    ['input.list.length', 1],
    ['input.empty.length', 0],
    ['input.n.length', undefined],
    ['input.length', undefined],
    ['input.sly[0]', undefined],
    ['input.constructor', undefined],
    ['input.__proto__', undefined],
  ])('%s reads %j', (path, value) => {
    expect(readPath(scope, path)).toBe(value)
  })

  test.each(['', '.a', 'a.', 'a..b', 'a b', 'a[', 'a[-1]', 'a[x]', "a['b']", 'a["b]', 'a["\\q"]', '[0]'])(
    '%j is none',
    (text) => {
      expect(() => parsePath(text)).toThrow(/is not a path/)
    },
  )
})

describe('templates', () => {
  test.each([
    ['${input.n}', 5],
    ['${ input.list }', [{ sku: 'A' }]],
    ['${input.absent}', null],
    ['${steps.skipped.output}', null],
    ['${input.n}${input.no}', '5false'],
    ['<${input.list}${input.nil}>', '<[{"sku":"A"}]>'],
    ['Total: $${input.n}', 'Total: $5'],
    ['${"${"}input.n}', '${input.n}'],
    ['${input.sly}', '${input.n} $&'],
    ['<${input.sly}>', '<${input.n} $&>'],
    ['${input.nil ?? input.absent ?? input.n}', 5],
    [
      ['${input.zero ?? 1}', '${input.no ?? 1}', '${input.empty ?? 1}'],
      [0, false, ''],
    ],
    ['${input.absent ?? {"a":{"b":"}??${x}"}}}', { a: { b: '}??${x}' } }],
    ['<${input.absent ?? null}>', '<>'],
    ['<${steps.skipped.output.x}${steps.failed.output}${steps.unreached.status}>', '<>'],
    ['<${steps.done.error.message}${steps.fan.good.error.class}>', '<>'],
    ['<${steps.fan.bad.output.x}${steps.fan.output.bad.x}>', '<>'],
    [{ '${input.n}': [1, null, { a: '${input.n}' }] }, { '${input.n}': [1, null, { a: 5 }] }],
  ])('%j gives %j', (template, value) => {
    expect(render(template, scope)).toEqual(value)
  })

  test.each(['input.usr', 'steps.done.output.m', 'steps.fan.good.output.m', 'steps.fan.output.good.m'])(
    'a missing %s inside text fails and is named',
    (path) => {
      expect(() => render(`/users/\${${path}}/orders`, scope)).toThrow(`\${${path}} is missing`)
    },
  )

  test.each(['${input.nil}', 'k-${input.nil}', '${input.absent}', 'k-${steps.skipped.output}'])(
    'strictly, %s fails',
    (text) => {
      expect(() => renderStrict(text, scope)).toThrow(RenderError)
    },
  )

  test("length counts a string's characters, and is an object's own member", () => {
    expect(render('${input.a.length} ${input.b.length}', { input: { a: 'é😀', b: { length: 'long' } } })).toBe('2 long')
  })

  test('__proto__ and constructor are plain data', () => {
    const input = JSON.parse('{"__proto__":{"a":1},"constructor":2}')
    const template = JSON.parse('{"__proto__":"${input.__proto__}","c":"${input.constructor}","all":"${input}"}')
    expect(JSON.stringify(render(template, { input }))).toBe(
      `{"__proto__":{"a":1},"c":2,"all":${JSON.stringify(input)}}`,
    )
  })
})

describe('keys', () => {
  test.each([
    [123, '123'],
    ['123', '123'],
    [0, '0'],
    [false, 'false'],
    ['é'.repeat(512), 'é'.repeat(512)],
  ])('%j is text', (input, key) => {
    expect(renderKey('${input}', { input })).toBe(key)
  })

  test.each([
    ['', /empty/],
    [{}, /an object/],
    [[1], /an array/],
    [null, /null/],
    [`${'é'.repeat(512)}x`, /1025 bytes/],
  ])('%j is refused', (input, message) => {
    expect(() => renderKey('${input}', { input })).toThrow(message)
  })
})

describe('limits', () => {
  const tooLarge = /the limit is 4194304/

  test.each([
    ['${input}', 2],
    ['"${input}', 4],
    [{ a: ['${input}', {}], b: [] }, 20],
  ])('%j may be exactly 4 MiB', (template, overhead) => {
    const input = 'é'.repeat((MAX_VALUE_BYTES - overhead) / 2)
    expect(Buffer.byteLength(JSON.stringify(render(template, { input })))).toBe(MAX_VALUE_BYTES)
    expect(() => render(template, { input: `${input}x` })).toThrow(tooLarge)
  })

  test.each(['${input}', 'all: ${input}'])('%s loads no more of a huge array than fills the limit', (template) => {
    const { array, reads } = lazyArray(1_000, 'x'.repeat(1_000_000))
    expect(() => render(template, { input: array })).toThrow(tooLarge)
    expect(reads).toHaveLength(5)
  })

  test('loads only what a path names', () => {
    const { array, reads } = lazyArray(100_000, 'item')
    const each = {
      outputs: array,
      get errors() {
        throw new Error('was read')
      },
    }
    expect(render('${steps.each.outputs[70000]}', { steps: { each } })).toBe('item')
    expect(reads).toEqual([70_000])
  })

  test.each([['${input}'.repeat(50_000)], [Array(50_000).fill('${input}')]])(
    'stops many references to one big value (%#)',
    (template) => {
      expect(() => render(template, { input: 'x'.repeat(1_000_000) })).toThrow(tooLarge)
    },
  )

  test('stops a value that doubles at each step', () => {
    let input = 'x'.repeat(100)
    expect(() => {
      for (let step = 0; step < 20; step++) input = render(['${input}', '${input}'], { input })
    }).toThrow(tooLarge)
  })

  test('counts the nesting of the template and the data together', () => {
    expect(render(['${input}'], { input: nested(99) })).toEqual(nested(100))
    expect(() => render(['${input}'], { input: nested(100) })).toThrow(/100 levels/)
  })
})
