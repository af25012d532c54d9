// Part of the build, and plain JavaScript so that it runs on Node 20.
import { createRequire } from 'node:module'
import { Ajv } from 'ajv'
import standaloneCode from 'ajv/dist/standalone/index.js'
import { transform } from 'esbuild'

const load = createRequire(import.meta.url)

/** An esbuild plugin that swaps validators.ts for the code that Ajv would generate as it loads. */
export const precompileValidators = {
  name: 'precompile-validators',
  setup(build) {
    build.onLoad({ filter: /[\\/]definition[\\/]validators\.ts$/ }, async () => {
      const schema = load('../../schemas/definition.schema.json')
      const ajv = new Ajv({ ...load('./ajv-options.json'), schemas: [schema], code: { source: true, esm: true } })
      const exported = {
        validDocument: schema.$id,
        validBody: `${schema.$id}#/$defs/body`,
        validGuard: `${schema.$id}#/$defs/guard`,
      }
      const { code } = await transform(standaloneCode(ajv, exported), { minify: true })
      return { contents: code, loader: 'js' }
    })
  },
}
