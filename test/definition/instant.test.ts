import * as fc from 'fast-check'
import { Temporal } from 'temporal-polyfill'
import { expect, test } from 'vitest'
import { checkZone, readInstant } from '../../src/definition/instant.ts'

test.each([
  ['2030-03-04T09:00:00Z', undefined, '2030-03-04T09:00:00.000Z'],
  ['2030-03-04t09:00:00.123456789z', undefined, '2030-03-04T09:00:00.123Z'],
  ['2030-03-04 09:00:00.5+05:30', 'Asia/Tokyo', '2030-03-04T03:30:00.500Z'],
  ['2030-03-04T09:00:00-0800', undefined, '2030-03-04T17:00:00.000Z'],
  ['2016-12-31T23:59:60Z', undefined, '2017-01-01T00:00:00.000Z'],
  ['2028-02-29', undefined, '2028-02-29T00:00:00.000Z'],
  ['2030-07-01', 'Europe/Paris', '2030-06-30T22:00:00.000Z'],
  ['2030-01-01T09:00', 'Asia/Kathmandu', '2030-01-01T03:15:00.000Z'],
  ['2027-03-14T02:30:00', 'America/New_York', '2027-03-14T07:30:00.000Z'],
  ['2027-11-07T01:30:00', 'America/New_York', '2027-11-07T05:30:00.000Z'],
  ['0001-01-01T00:00:00Z', undefined, '0001-01-01T00:00:00.000Z'],
  [1_900_000_000_000, undefined, '2030-03-17T17:46:40.000Z'],
  ['1900000000000', undefined, '2030-03-17T17:46:40.000Z'],
  ['9999-12-31', undefined, '9999-12-31T00:00:00.000Z'],
  [1e300, undefined, '9999-12-31T23:59:59.999Z'],
])('%j in %s is %s', (value, zone, instant) => {
  expect(new Date(readInstant(value, zone)).toISOString()).toBe(instant)
})

test.each([
  ['2027-02-29', /no such date/],
  ['2027-13-01T00:00:00Z', /no such date/],
  ['2027-01-01T24:00:00Z', /no such time/],
  ['2027-01-01T09:00:00', /no offset.*time_zone/],
  ['2027-01-01T09:00:00+25:00', /not RFC 3339/],
  ['03/04/2027', /"03\/04\/2027", which is not RFC 3339/],
  [1_900_000_000, /epoch seconds/],
  ['1900000000', /epoch seconds/],
  [1_900_000_000_000_000, /epoch microseconds/],
  ['1900000000000000000', /nanoseconds/],
  ['', /not RFC 3339/],
  [{}, /an object/],
])('%j is refused with a reason', (value, reason) => {
  expect(() => readInstant(value)).toThrow(reason)
})

test('agrees with Temporal around every kind of clock change', async () => {
  const zones = fc.constantFrom(
    'America/Santiago',
    'Europe/London',
    'Australia/Lord_Howe',
    'Africa/Casablanca',
    'Pacific/Apia',
  )
  const property = fc.property(
    zones,
    fc.integer({ min: 2005, max: 2020 }),
    fc.integer({ min: -8, max: 8 }),
    (zone, year, quarters) => {
      const change = Temporal.PlainDate.from(`${year}-12-01`).toZonedDateTime(zone).getTimeZoneTransition('previous')
      const local = change.toPlainDateTime().add({ minutes: quarters * 15 })
      expect(readInstant(local.toString(), zone)).toBe(local.toZonedDateTime(zone).epochMilliseconds)
    },
  )
  await fc.assert(property, { seed: 1, numRuns: 300 })
})

test.each(['EST', 'IST', 'CST', 'BST', 'pst', 'CET', 'AEST'])('%s cannot be stored', (name) => {
  expect(() => checkZone(name)).toThrow('is an abbreviation')
})

test('every zone that names a place can be stored, as can UTC and GMT', () => {
  for (const name of ['UTC', 'utc', 'GMT', 'Egypt', ...Intl.supportedValuesOf('timeZone')]) {
    expect(() => checkZone(name)).not.toThrow()
  }
})

test('an abbreviation that is already stored is still read', () => {
  expect(readInstant('2030-07-01T09:00', 'EST')).toBe(Date.parse('2030-07-01T14:00Z'))
})
