import { announceIfMissing, findProgram } from './program.ts'

/** Its tests use `describe.skipIf(!PROMETHEUS)`, and look for `promtool` beside it. */
export const PROMETHEUS = findProgram('Prometheus', ['prometheus'])

export const setup = () => announceIfMissing('Prometheus', PROMETHEUS, 'THE TESTS WITH PROMETHEUS')
