/** Checks the fields in which a lone `${path}` may stand for a number or a name. */
import { type FieldPath, refusalAt } from '../common/field-path.ts'
import { describeValue } from '../common/json.ts'
import { checkAt } from './check-expressions.ts'
import { loneReference, parseTemplate } from './parse-template.ts'
import { renderName, renderNumber } from './rendered-fields.ts'
import { ANY, type Reads, SCALAR, TEXT } from './shapes.ts'
import type { Rendered } from './types.ts'

type NumberField = Parameters<typeof renderNumber>[0]
type NameField = Parameters<typeof renderName>[0]

const SHAPE_OF = { number: SCALAR, name: TEXT }
const emptyScope = () => ({})

/** `field` is the way to the value from `holder`. */
export function checkRenderedNumber(
  field: NumberField,
  value: Rendered<number> | undefined,
  holder: FieldPath,
  reads: Reads,
): void {
  if (typeof value !== 'string') return
  const place = [...holder, ...field.split('.')]
  checkReference('number', value, place, reads, (literal) => renderNumber(field, literal, emptyScope))
}

export function checkRenderedName(field: NameField, value: string | undefined, holder: FieldPath, reads: Reads): void {
  if (!value?.includes('${')) return
  checkReference('name', value, [...holder, field], reads, (literal) => renderName(field, literal, emptyScope))
}

/** A fallback is known already, so it is given to `render` now, which holds it to the bounds that a run would. */
function checkReference(
  wanted: keyof typeof SHAPE_OF,
  text: string,
  place: FieldPath,
  reads: Reads,
  render: (literal: string) => unknown,
): void {
  checkAt(place, () => {
    parseTemplate(text)
    const reference = loneReference(text)
    if (!reference) throw refusalAt(place, `must be a ${wanted} or one lone \${path}, but is ${describeValue(text)}`)
    for (const operand of reference.operands) {
      if ('literal' in operand) {
        render(`\${${JSON.stringify(operand.literal)}}`)
        continue
      }
      const shape = reads(operand.path)
      if (shape !== ANY && shape !== SHAPE_OF[wanted]) {
        throw refusalAt(place, `must lead to a ${wanted}, and ${describeValue(text)} has a path that never does`)
      }
    }
  })
}
