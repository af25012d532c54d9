/** Valid YAML that would not give what its author typed. */
import { type Document, isMap, isNode, isPair, isScalar, type Node, type Scalar, visit } from 'yaml'
import { changeOf } from './scalars.ts'

const JSON_TAGS = /^tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)$/
/** A comment by convention has a space after its `#`. Without one it is more likely `order #12` or `#ff0000`. */
const CUT_BY_HASH = /[ \t]*#[^\s#]/y
const DECIMAL = /^(0|[1-9]\d*)\.\d+$/

export const QUOTE_IT = 'If it is text, put the whole value in quotes.'

/** Calls `refuse` with the first such place. */
export function checkUnchanged(
  document: Document,
  text: string,
  refuse: (message: string, offset?: number) => never,
): void {
  const anchored = new Map<string, Node>()
  const used = new Set<Node>()
  const anchoredScalars: Scalar[] = []

  visit(document, {
    Alias(_, { source, range }) {
      used.add(
        anchored.get(source) ?? refuse(`*${source} is an alias with no anchor before it. ${QUOTE_IT}`, range?.[0]),
      )
    },
    Pair(_, { key, value }, path) {
      if (value !== null || !isMap(path.at(-1)) || !isNode(key)) return
      refuse(`This is read as a key with no value, since a comma ends a value inside { }. ${QUOTE_IT}`, key.range?.[0])
    },
    Value(role, node, path) {
      const [start, end = 0] = node.range ?? []
      if (node.anchor) anchored.set(node.anchor, node)
      if (node.tag && !JSON_TAGS.test(node.tag)) refuse(`JSON has nothing for the tag ${node.tag}. ${QUOTE_IT}`, start)
      if (!isScalar(node) || role === 'key') return
      const isPlain = node.type === 'PLAIN'
      if (isPlain && node.anchor) anchoredScalars.push(node)
      CUT_BY_HASH.lastIndex = end
      if (isPlain && CUT_BY_HASH.test(text)) {
        refuse('A # cuts this value short. Put the whole value in quotes, or a space after the # of a comment.', start)
      }
      const change = !saysItsType(node, path.at(-1)) && changeOf(node.source ?? '', node.value)
      if (change) refuse(change, start)
    },
  })

  const stray = anchoredScalars.find((node) => !used.has(node))
  if (stray) refuse(`&${stray.anchor} is dropped, as an anchor that nothing uses. ${QUOTE_IT}`, stray.range?.[0])
}

/** Whether the scalar cannot have been meant as text. */
function saysItsType({ tag, source = '', value }: Scalar, parent: unknown): boolean {
  if (value === null) return source === '' || source === '~'
  if (typeof value === 'boolean') return source.toLowerCase() === String(value)
  if (typeof value !== 'number' || !DECIMAL.test(source) || !Number.isSafeInteger(Math.trunc(value))) return false
  return (
    tag !== undefined ||
    (isPair(parent) && isScalar(parent.key) && ['max_cost_usd', 'max_usd'].includes(String(parent.key.value)))
  )
}
