// The Worker's bundle holds generated code in place of this module (see precompile.js), so a cold start compiles nothing.
import { Ajv } from 'ajv'
import schema from '../../schemas/definition.schema.json' with { type: 'json' }
import options from './ajv-options.json' with { type: 'json' }

const ajv = new Ajv({ ...options, schemas: [schema] })

export const validDocument = ajv.compile({ $ref: schema.$id })
export const validBody = ajv.compile({ $ref: `${schema.$id}#/$defs/body` })
export const validGuard = ajv.compile({ $ref: `${schema.$id}#/$defs/guard` })
