/** What a query's parameter for a tag begins with: `tag.order=A-1`. */
export const TAG_PARAMETER = 'tag.'

export const MAX_TAGS = 16
const MAX_VALUE_CHARS = 256
const NAME = /^[A-Za-z][A-Za-z0-9_.-]{0,63}$/

/** What the schema `Tags` would refuse in one tag, for those that cannot wait for the engine's answer. */
export function faultOfTag(name: string, value: unknown): string | undefined {
  if (!NAME.test(name))
    return `A tag's name is up to 64 letters, digits, "_", "-" and ".", and begins with a letter; got ${JSON.stringify(name.slice(0, 80))}.`
  if (typeof value !== 'string') return `The tag ${name} must be a string, but its type is ${typeof value}.`
  const { length } = [...value]
  if (length >= 1 && length <= MAX_VALUE_CHARS) return undefined
  return `The tag ${name} must have 1 to ${MAX_VALUE_CHARS} characters, but has ${length}.`
}
