import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { canonicalJson, checkNesting, jsonBytes } from '../../src/common/json.ts'
import { pack, packedOf, unpackedChars, writeJson } from '../../src/common/packed.ts'
import { parseJson } from '../../src/common/parse-json.ts'
import { readMessage } from '../../src/common/read-message.ts'
import { render } from '../../src/definition/template.ts'

const PADDING = 'x'.repeat(70_000)
const AWKWARD = JSON.parse('{"__proto__":{"a":1},"toJSON":"text","":["\\"]}\\\\","\\ud83d€"],"input":[[]]}')
const nested = (levels) => JSON.parse(`${'['.repeat(levels)}"${PADDING}"${']'.repeat(levels)}`)

test('a packed value reads as the value itself, however it was spaced and whatever it holds', () => {
  const property = fc.property(fc.jsonValue(), fc.constantFrom(0, 2), (any, indent) => {
    const value = { any, awkward: AWKWARD, deep: [{ deeper: [any, PADDING] }, any] }
    const message = { runs: [{ input: value, other: any }, { output: [value] }] }
    const text = JSON.stringify(message)
    for (const read of [parseJson(JSON.stringify(message, null, indent), 3).value, readMessage(text)]) {
      const { input } = read.runs[0]
      expect(packedOf(input)?.text === JSON.stringify(value)).toBe(true)
      expect([writeJson(read) === text, JSON.stringify(read) === text]).toEqual([true, true])
      expect([canonicalJson(read) === canonicalJson(message), jsonBytes(read)]).toEqual([true, Buffer.byteLength(text)])
      expect([input.awkward.toJSON, Array.isArray(input.deep), input.deep.length]).toEqual(['text', true, 2])
    }
  })
  fc.assert(property, { numRuns: 25 })
})

test('passing a value on, measuring it and putting it in a template parse none of it', () => {
  const { input } = readMessage(JSON.stringify({ input: nested(100) }))
  const before = unpackedChars()
  checkNesting('input', input)
  expect(() => checkNesting('input', [input])).toThrow('100 levels')
  expect(jsonBytes(render('${input}', { input }))).toBe(PADDING.length + 202)
  expect(() => render(['${input}'], { input })).toThrow('100 levels')
  expect(writeJson({ input }).length).toBe(PADDING.length + 212)
  expect(unpackedChars()).toBe(before)
})

test('a packed value cannot be changed, since its text would not follow', () => {
  const value = pack(JSON.stringify([PADDING]))
  expect(() => value.push(1)).toThrow(TypeError)
})

test("a definition's fields are not taken for values", () => {
  const { body } = readMessage(JSON.stringify({ body: { steps: [{ input: [PADDING] }] } }))
  expect(packedOf(body.steps[0].input)).toBeUndefined()
})

test.each([
  `{"input":["${PADDING}",]}`,
  `{"input":["${PADDING}"}}`,
  `{"input":["${PADDING}"]`,
  `{"input":["${PADDING}`,
])('a long request that is not JSON is refused (%#)', (text) =>
  expect(() => parseJson(text, 1)).toThrow('not valid JSON'),
)

test('the limit on members lies just past the largest value', () => {
  const zeros = (count) => `{"input":[${'0,'.repeat(count - 1)}0]}`
  expect(jsonBytes(parseJson(zeros(2_097_152), 1).value.input)).toBe(4 * 1024 * 1024 + 1)
  expect(() => parseJson(zeros(2_097_153), 1)).toThrow('has 2097153 array items and object fields')
})
