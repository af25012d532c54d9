import { expect } from 'vitest'
import { refusal } from './driver.ts'
import { newEngine } from './engine.ts'

/** A run of version 1 of `flow`, with the later versions stored and ways to move it to them. */
export async function runWithVersions(bodies, { input = undefined, others = {}, variables = {} } = {}) {
  const engine = newEngine(variables)
  for (const [name, body] of Object.entries(others)) await engine.define(name, body)
  for (const body of bodies) await engine.define('flow', body)
  const id = await engine.start('flow', input, { version: 1, idempotency_key: 'once' })
  const migrate = (fields = {}) => engine.control(id, 'migrate', { version: 2, ...fields })
  return {
    engine,
    id,
    migrate,
    /** Completes the attempts of these steps, one after another, with their keys as outputs. */
    async finish(...stepKeys) {
      const held = []
      for (const stepKey of stepKeys) {
        held.push(...(await engine.claim()))
        const lease = held.find(({ step_key }) => step_key === stepKey)
        expect(lease, `${stepKey} is on offer`).toBeDefined()
        await engine.complete(lease, { from: stepKey })
      }
      return held.filter(({ step_key }) => !stepKeys.includes(step_key))
    },
    /** The refusal, which must be the same for a dry run and must leave no trace. */
    async refused(fields = {}) {
      const before = await engine.detail(id)
      const dry = await refusal(migrate({ ...fields, dry_run: true }))
      expect(await refusal(migrate(fields))).toEqual(dry)
      expect(await engine.detail(id)).toEqual(before)
      return dry
    },
  }
}
