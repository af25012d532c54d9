import { type Document, isMap, isNode, isScalar, parseAllDocuments, visit } from 'yaml'
import { parseJson } from '../../definition/parse-json.ts'
import type { Place } from '../../definition/place.ts'
import type { Json } from '../../definition/types.ts'
import { messageOf } from '../../sdk/errors.ts'
import { InputError, type Position } from '../failure.ts'
import { nearest, positionAt, type Sourced } from './source.ts'

/** One value for each document of the file that is not empty. */
export function readYaml(file: string, text: string): Sourced<Json>[] {
  const options = { intAsBigInt: true, merge: true, prettyErrors: false, resolveKnownTags: false, stringKeys: true }
  return parseAllDocuments(text, options)
    .map((document) => readDocument(document, (offset = 0) => positionAt(file, text, offset)))
    .filter(({ value }) => value !== null)
}

function readDocument(document: Document, at: (offset?: number) => Position): Sourced<Json> {
  const [mistake] = [...document.errors, ...document.warnings]
  if (mistake) throw new InputError(`This is not valid YAML: ${mistake.message}.`, at(mistake.pos[0]))

  visit(document, {
    Scalar(_, node) {
      if (typeof node.value !== 'bigint' && typeof node.value !== 'number') return
      const number = Number(node.value)
      if (!Number.isFinite(number) || (typeof node.value === 'bigint' && BigInt(number) !== node.value)) {
        throw new InputError(`A JSON number cannot hold ${node.source}. Put it in quotes.`, at(node.range?.[0]))
      }
      node.value = number
    },
  })

  const locate = (place: Place): Position => at(nearest(place, (path) => offsetOf(document, path)))
  try {
    const { value, flaws } = parseJson(JSON.stringify(document.toJS()))
    if (flaws[0]) throw new InputError(flaws[0].message, locate(flaws[0].path))
    return { value, locate }
  } catch (error) {
    // An alias that is missing, circular or expands without bound.
    throw error instanceof InputError ? error : new InputError(messageOf(error), locate([]))
  }
}

/** A member of a mapping is found at its key, since its value may begin lines later. */
function offsetOf(document: Document, place: Place): number | undefined {
  const parent = document.getIn(place.slice(0, -1), true)
  const node =
    place.length > 0 && isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && key.value === place.at(-1))?.key
      : document.getIn(place, true)
  return isNode(node) ? node.range?.[0] : undefined
}
