const DECIMAL_TEXT = /^[+-]?\d+(?:\.\d+)?$/

/** A number, or plain decimal text such as `"95"` or `"-0.50"`. */
export function isDecimal(value: unknown): value is number | string {
  return typeof value === 'number' || (typeof value === 'string' && DECIMAL_TEXT.test(value))
}

/** The value is `sign` times `0.<digits>` times ten to the `exponent`. A number counts as JSON writes it. */
function split(value: number | string): { sign: number; digits: string; exponent: number } {
  const [mantissa = '', power = '0'] = String(value).split('e')
  const [whole = '', fraction = ''] = mantissa.replace(/^[+-]/, '').split('.')
  const digits = (whole + fraction).replace(/^0+/, '')
  const sign = digits === '' ? 0 : mantissa.startsWith('-') ? -1 : 1
  return { sign, digits, exponent: digits.length - fraction.length + Number(power) }
}

export function compareText(left: string, right: string): number {
  return left < right ? -1 : Number(left > right)
}

/** Negative if `left` is less, and zero if they are equal. It goes by digits, since `Number()` rounds long text. */
export function compareDecimals(left: number | string, right: number | string): number {
  const [a, b] = [split(left), split(right)]
  if (a.sign !== b.sign) return a.sign - b.sign
  const width = Math.max(a.digits.length, b.digits.length)
  return a.sign * (a.exponent - b.exponent || compareText(a.digits.padEnd(width, '0'), b.digits.padEnd(width, '0')))
}
