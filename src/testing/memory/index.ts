/** For this repository's tests. The test kit imports the files themselves: `require` cannot load a top-level `await`. */
import { loadSqlite } from './sqlite.ts'

export { drainPromises, VirtualClock } from './clock.ts'
export { ObjectReset } from './instance.ts'
export { FREE_PLAN, LimitExceeded } from './limits.ts'
export type { MemoryObject } from './object.ts'
export { SeededRandom } from './random.ts'
export type { Call, Counts, Faults, Life } from './seams.ts'
export { MemoryWorld, type WorldOptions } from './world.ts'

await loadSqlite()
