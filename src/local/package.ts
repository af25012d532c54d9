import { createRequire } from 'node:module'
import { dirname } from 'node:path'

// By name, so that it holds in a checkout and in an installed bundle alike.
const require = createRequire(import.meta.url)

export const PACKAGE_ROOT = dirname(require.resolve('stepward/package.json'))

export const MANIFEST: typeof import('../../package.json') = require('stepward/package.json')
