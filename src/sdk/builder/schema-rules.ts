/**
 * Finds the rules that a schema library leaves out of its JSON Schema without a word. Each library calls a hook for
 * every schema that it writes, and the hook leaves a mark there, so that the rule can be reported with its field.
 */

/** Holds the name of the rule that was left out. */
export const LOST_RULE = 'x-stepward-lost-rule'

type Written = Record<string, unknown>

interface ZodPart {
  _zod: { def: ZodDefinition; values?: Set<unknown>; optin?: string }
}

/** Of a schema or of a check. A format, such as `z.url()`, is both. */
interface ZodDefinition {
  type?: string
  check?: string
  checks?: ZodPart[]
  coerce?: boolean
  format?: string
  pattern?: RegExp
  protocol?: RegExp
  hostname?: RegExp
  normalize?: boolean
  keyType?: ZodPart
  valueType?: ZodPart
  mode?: string
  partial?: boolean
}

const words = (text: string): Set<string | undefined> => new Set(text.split(' '))

const ZOD_TYPES_KEPT = words(
  'string number boolean null any unknown never enum literal template_literal array object union intersection tuple ' +
    'record nullable optional nonoptional default prefault readonly lazy',
)
const ZOD_CHECKS_KEPT = words(
  'greater_than less_than multiple_of number_format min_length max_length length_equals describe meta',
)
/** Their patterns leave out the check digits. */
const ZOD_CHECKSUMS = words('credit_card iban')
const ZOD_RULE_NAMES: Record<string, string> = {
  pipe: 'a transform, pipe, preprocess or codec',
  catch: 'a catch',
  custom: 'a refinement',
  overwrite: 'a rule that rewrites the value, such as trim or toLowerCase',
}

function lostFlags(pattern: RegExp): string | undefined {
  return /[imsvy]/.test(pattern.flags) ? `a pattern with the flags "${pattern.flags}"` : undefined
}

function lostZodCheck({ check, format, pattern, protocol, hostname, normalize }: ZodDefinition): string | undefined {
  if (check === undefined || ZOD_CHECKS_KEPT.has(check)) return undefined
  if (check !== 'string_format') return ZOD_RULE_NAMES[check] ?? `the check ${check}`
  if (format !== 'url') return pattern && !ZOD_CHECKSUMS.has(format) ? lostFlags(pattern) : `the format ${format}`
  return protocol || hostname || normalize ? "a URL's protocol, hostname or normalize (a regex can do)" : undefined
}

const checksOf = (def: ZodDefinition): ZodDefinition[] => [def, ...(def.checks ?? []).map(({ _zod }) => _zod.def)]

function lostZodRule(def: ZodDefinition): string | undefined {
  const { type = '', keyType, valueType } = def
  if (!ZOD_TYPES_KEPT.has(type)) return ZOD_RULE_NAMES[type] ?? `the type ${type}`
  if (def.coerce) return 'a coercion'
  if (keyType?._zod.values && !def.partial && valueType?._zod.optin === 'defaulted') {
    return 'a default for every key of a record (an object can have those)'
  }
  const key = keyType?._zod.def
  if (key?.type === 'number' && key.checks?.some(({ _zod }) => _zod.def.check !== 'number_format')) {
    return 'a bound on the numeric keys of a record'
  }
  return checksOf(def).map(lostZodCheck).find(Boolean) ?? (key && lostZodRule(key))
}

function markZod({ zodSchema, jsonSchema }: { zodSchema: ZodPart; jsonSchema: Written }): void {
  const { def } = zodSchema._zod
  const rule = lostZodRule(def)
  if (rule) jsonSchema[LOST_RULE] = rule
  // Zod writes only a string's last format, and a URL has no pattern to stand in for it.
  if (checksOf(def).some(({ format }) => format === 'url')) jsonSchema.format = 'uri'
}

interface ValibotPart {
  kind: string
  type: string
  fallback?: unknown
}

interface ValibotHook {
  jsonSchema: Written
  errors?: string[]
}

const VALIBOT_TYPE_ONLY = words('brand flavor readonly')

const marked = (schema: Written, rule: string): Written => ({ [LOST_RULE]: rule, ...schema })

function markValibotSchema({
  valibotSchema,
  jsonSchema,
  errors,
}: ValibotHook & { valibotSchema: ValibotPart }): Written {
  if (valibotSchema.fallback !== undefined) return marked(jsonSchema, 'a fallback')
  return errors ? marked(jsonSchema, `the type ${valibotSchema.type}`) : jsonSchema
}

function markValibotAction({
  valibotAction,
  jsonSchema,
  errors,
}: ValibotHook & { valibotAction: ValibotPart }): Written {
  const { kind, type } = valibotAction
  const isLost = !VALIBOT_TYPE_ONLY.has(type) && (kind === 'transformation' || errors)
  return isLost ? marked(jsonSchema, `the action ${type}`) : jsonSchema
}

/** By vendor, the `libraryOptions` that leave the marks. */
export const MARKING_OPTIONS = new Map<string | undefined, Record<string, unknown>>([
  ['zod', { unrepresentable: 'any', override: markZod }],
  // Asked for its input, Valibot would stop reading a pipe at the first transform.
  ['valibot', { typeMode: 'ignore', overrideSchema: markValibotSchema, overrideAction: markValibotAction }],
  ['arktype', { fallback: ({ code, base }: { code: string; base: Written }) => marked(base, `a ${code}`) }],
])
