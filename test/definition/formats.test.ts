import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { checkInput, checkInputSchema } from '../../src/definition/input-schema.ts'
import { refusalOf } from './support.ts'

function passes(schema, text) {
  checkInputSchema(schema, new Set())
  return refusalOf(() => checkInput(schema, text)) === undefined
}

// pydantic 2 writes these formats with no pattern, and takes each text of the first list.
test.each([
  [
    'date-time',
    ['2030-01-01T09:00:00', '2030-01-01 09:00', '2030-01-01', '2030-01-01T09:00:00.123456+0530'],
    ['2030-02-30T00:00:00', '2030-01-01T', '2030-01-01T24:00', 'soon'],
  ],
  ['date', ['2030-01-01', '2030-01-01T00:00:00Z'], ['2030-01-01T01:00:00', '2030-13-01']],
  ['time', ['09:00', '09:00:00.5', '09:00Z'], ['25:00', '9:00']],
  [
    'duration',
    ['PT0.5S', '-PT1H', 'P1Y2D', 'PT1H5S', 'P1W2D', 'P1.5D', '1 day, 2:00:00', '02:00:00', '3 days'],
    ['P', 'PT', 'P1H', '5', '', 'soon'],
  ],
  [
    'uri',
    ['https://example.com/?a[]=1', 'https://bücher.example/é', 'https://example.com/a b', 'mailto:a@example.com'],
    ['example.com', 'https://'],
  ],
  ['email', ['jörg@bücher.example', '用户@例子.广告'], ['a@', 'a b@example.com']],
  [
    'uuid',
    [
      '12345678123456781234567812345678',
      'urn:uuid:12345678-1234-5678-1234-567812345678',
      '{12345678-1234-5678-1234-567812345678}',
    ],
    ['1234'],
  ],
  ['ipv6', ['fe80::1%eth0'], ['fe80::1%']],
])('the format %s', (format, good, bad) => {
  expect([...good, ...bad].filter((text) => passes({ format }, text))).toEqual(good)
})

const texts = [
  ...[
    '2030-01-01T09:00:00Z',
    '2030-01-01T09:00:00',
    '2030-01-01T09:00',
    '2030-01-01T09:00:00+05:30',
    '2030-01-01',
    '09:00',
  ],
  ...[
    'PT0.5S',
    'P1Y2D',
    'P2W',
    'P1W2D',
    '-PT1H',
    'https://example.com/?a[]=1',
    'https://bücher.example/é',
    'https://',
    'a:b',
  ],
  ...[
    'a@example.com',
    `${'a'.repeat(70)}@example.com`,
    'a@b-.example.com',
    'jörg@bücher.example',
    'example.com.',
    'r3--a.example.com',
  ],
  ...[
    '::1',
    '2001:db8::1',
    'fe80::1%eth0',
    '192.0.2.1',
    '192.0.2.0/24',
    '2001:db8::/32',
    '+14155550123',
    '😀',
    '🇳🇴',
    '1',
    'YQ==',
    '',
  ],
  ...['12345678-1234-4678-9234-567812345678', '12345678123446789234567812345678', '00:1a:2b:3c:4d:5e'],
]

test.each(
  Object.entries({
    ...{ datetime: z.iso.datetime(), local: z.iso.datetime({ local: true }), offset: z.iso.datetime({ offset: true }) },
    ...{ date: z.iso.date(), time: z.iso.time(), duration: z.iso.duration(), url: z.url(), hostname: z.hostname() },
    ...{ email: z.email(), unicodeEmail: z.email({ pattern: z.regexes.unicodeEmail }), uuid: z.uuid(), guid: z.guid() },
    ...{ ipv4: z.ipv4(), ipv6: z.ipv6(), cidrv4: z.cidrv4(), cidrv6: z.cidrv6(), mac: z.mac(), e164: z.e164() },
    ...{ emoji: z.emoji(), base64: z.base64() },
  }),
)("gives Zod's verdicts on its %s", (_name, shape) => {
  const schema = z.toJSONSchema(shape)
  expect(texts.filter((text) => passes(schema, text))).toEqual(texts.filter((text) => shape.safeParse(text).success))
})

test('agrees with Zod on any spelling of a duration', () => {
  const shape = z.iso.duration()
  const schema = z.toJSONSchema(shape)
  const parts = fc.array(fc.constantFrom('1Y', '2M', '3W', '4D', 'T', '5H', '6S', '0.5S', '7'), { maxLength: 5 })
  const agrees = (text) => passes(schema, text) === shape.safeParse(text).success
  fc.assert(
    fc.property(
      parts.map((list) => `P${list.join('')}`),
      agrees,
    ),
    { seed: 1, numRuns: 2_000 },
  )
})
