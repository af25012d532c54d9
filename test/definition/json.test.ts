import { describe, expect, test } from 'vitest'
import { canonicalJson, checkNesting, checkValueSize, clip, jsonBytes } from '../../src/common/json.ts'
import { MAX_VALUE_BYTES } from '../../src/common/limits.ts'
import { parseJson, quoteInexactNumbers } from '../../src/common/parse-json.ts'
import { lazyArray, nested, refusalOf } from './support.ts'

describe('parseJson', () => {
  const deep = (levels) => '['.repeat(levels) + ']'.repeat(levels)
  const flawedPaths = (text, envelope?) => parseJson(text, envelope).flaws.map(({ path }) => path)

  test.each([
    '9007199254740992',
    '-9007199254740991',
    '10000000000000000000000',
    '1e308',
    '1e-400',
    '0.12345678901234567890',
    '1.2345678901234567e+19',
    '"9007199254740993 \\" 1e400 [[["',
    '{"a\\\\":[true,false,null]}',
    deep(100),
  ])('keeps %s', (text) => {
    expect(parseJson(text)).toEqual({ value: JSON.parse(text), flaws: [] })
  })

  test.each([
    ['9007199254740993', 'would change to 9007199254740992'],
    ['-9007199254740993', 'would change to -9007199254740992'],
    ['9007199254740993.0', 'would change'],
    ['9223372036854775808', 'would change to 9223372036854776000'],
    ['1e400', 'overflows'],
    ['-1.5E+999', 'overflows'],
  ])('names %s and its place', (number, complaint) => {
    const { flaws } = parseJson(`{"x":[1],"a.b":[{},{"n":${number}}]}`)
    expect(flaws).toEqual([{ path: ['a.b', 1, 'n'], message: expect.stringContaining(complaint) }])
    expect(flaws[0].message).toContain(`["a.b"][1].n is ${number}`)
  })

  test('allows for an envelope around the nesting limit', () => {
    expect(flawedPaths(deep(101))).toHaveLength(1)
    expect(flawedPaths(`{"input":${deep(100)}}`, 1)).toEqual([])
    expect(flawedPaths(`{"input":${deep(101)}}`, 1)).toEqual([['input', 0, 0]])
  })

  test('keeps the rest of a batch, and reports each bad result once', () => {
    const text = `{"items":[{"output":${deep(1_000_000)}},{"output":7},{"output":[1e400,1e400]}]}`
    expect(flawedPaths(text, 3)).toEqual([
      ['items', 0, 'output'],
      ['items', 2, 'output', 0],
    ])
    expect(parseJson(text, 3).value.items.slice(0, 2)).toEqual([{ output: [] }, { output: 7 }])
  })

  test('reads a byte-order mark and CRLF as the clean form', () => {
    expect(parseJson('\ufeff{\r\n"é": 1\r\n}\r\n').value).toEqual({ é: 1 })
  })

  test.each([
    ['nothing', ''],
    ['a cut-off text', '{"a":"b'],
    ['stray brackets', ']]{1e400'],
    ['a million open brackets', '['.repeat(1_000_000)],
    ['a flood of flaws', `[${'1e400,'.repeat(10_000)}0]`],
  ])('refuses %s', (_, text) => {
    expect(refusalOf(() => parseJson(text))?.error).toBe('bad_request')
  })
})

describe('quoteInexactNumbers', () => {
  const read = (number) => parseJson(quoteInexactNumbers(`{"a\\"1e400":[${number}, ${number}]}`))

  test.each([
    '9007199254740992',
    '-9223372036854775807',
    '712345678901234600',
    '9007199254740993.0',
    '1.000000000000000001',
    '1e400',
    '-1E-400',
  ])('keeps %s as text', (number) => {
    expect(read(number)).toEqual({ value: { 'a"1e400': [number, number] }, flaws: [] })
  })

  test.each(['9007199254740991', '19.99', '0.30000000000000004', '1.50000000000000000000', '0.00e5', '6.02E+23'])(
    'leaves %s a number',
    (number) => {
      expect(read(number)).toEqual({ value: { 'a"1e400': [Number(number), Number(number)] }, flaws: [] })
    },
  )

  test('does not make a malformed number valid', () => {
    expect(refusalOf(() => read('09007199254740993'))?.error).toBe('bad_request')
  })
})

test('jsonBytes stops reading once past its limit', () => {
  const { array, reads } = lazyArray(100_000, 'x'.repeat(1_000))
  expect(jsonBytes({ array }, 2_500)).toBeGreaterThan(2_500)
  expect(reads).toEqual([0, 1, 2])
})

test('a value may be exactly 4 MiB, counted in bytes', () => {
  const fitting = 'é'.repeat(MAX_VALUE_BYTES / 2 - 1)
  expect(refusalOf(() => checkValueSize('output', fitting))).toBeUndefined()
  expect(refusalOf(() => checkValueSize('output', `${fitting}x`))).toEqual({
    error: 'payload_too_large',
    field: 'output',
    message: expect.stringContaining('4194305 bytes; the limit is 4194304'),
  })
})

test('a value may nest 100 levels', () => {
  expect(refusalOf(() => checkNesting('input', nested(100)))).toBeUndefined()
  expect(refusalOf(() => checkNesting('input', nested(101)))?.field).toBe('input')
})

test('canonical JSON sorts keys as text, and takes any string', () => {
  const value = JSON.parse('{"b":[{"z":1.0,"a":null}],"10":"\\ud800","9":0,"__proto__":1}')
  expect(canonicalJson(value)).toBe('{"10":"\\ud800","9":0,"__proto__":1,"b":[{"a":null,"z":1}]}')
})

test.each([
  ['abcd', 'abcd'],
  ['abcde', 'abc…'],
  ['ab😀c', 'ab…'],
  ['a\ud800\0', 'a\ufffd\0'],
])('clips %j to four units as %j', (text, clipped) => {
  expect(clip(text, 4)).toBe(clipped)
})
