import { afterAll, afterEach, beforeAll, expect } from 'vitest'
import { type Stage, setStage } from './browser.ts'

/** One stage for a `describe` block, filled in before its first test. Any fault of a page fails the test. */
export function useStage(set = () => setStage()): Stage {
  const stage = {} as Stage
  beforeAll(async () => void Object.assign(stage, await set()))
  afterEach(async () => {
    await stage.closePages()
    expect(stage.faults.splice(0)).toEqual([])
  })
  afterAll(() => stage.stop())
  return stage
}
