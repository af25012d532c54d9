import { expect, test } from 'vitest'
import type { WorkflowNode } from '../../src/definition/types.ts'
import { listRuns } from '../../src/server/catalog/lists.ts'
import { publishDefinition } from '../../src/server/definitions/client.ts'
import { OBJECT_CLASSES } from '../../src/server/objects.ts'
import { awaitResult } from '../../src/server/runs/reads.ts'
import { startRun } from '../../src/server/runs/starts.ts'
import { deleteSchedule, putSchedule } from '../../src/server/schedules/client.ts'
import { sweep } from '../../src/server/sweep/sweep.ts'
import { MemoryWorld } from '../../src/testing/memory/index.ts'

const HOUR_MS = 3_600_000
const project = 'default'

async function worldOfSleepers(...hours: number[]) {
  const world = new MemoryWorld({ classes: OBJECT_CLASSES, variables: { STEPWARD_SHARDS: '3' } })
  for (const length of hours) {
    const steps: WorkflowNode[] = [{ id: 'rest', kind: 'sleep', ms: length * HOUR_MS }]
    await publishDefinition(world.platform, project, { id: `sleep_${length}`, body: { steps } })
  }
  /** Sweeps, and says which objects that called. */
  const sweepOnce = async () => {
    const called: string[] = []
    world.faults.carry = ({ from, to }, deliver) => {
      if (from?.kind === 'Sweeper' && to.kind !== 'Sweeper') called.push(to.kind === 'Run' ? to.name : to.kind)
      return deliver()
    }
    await Promise.all([sweep(world.platform), world.clock.advance(10_000)])
    return [...called]
  }
  return { world, sweepOnce }
}

test('the sweep moves a run whose alarm was dropped, and wakes no other', async () => {
  const { world, sweepOnce } = await worldOfSleepers(1, 9)
  const start = (id: string) => startRun(world, { project, definition_id: id })
  const [lost] = await Promise.all([start('sleep_1'), start('sleep_1'), start('sleep_9')])
  await world.clock.advance(HOUR_MS / 2)
  expect(await sweepOnce()).toEqual(['Catalog', 'Catalog', 'Catalog'])

  world.object('Run', lost.run_id).dropAlarm()
  await world.clock.advance(HOUR_MS)
  expect((await sweepOnce()).filter((name) => name !== 'Catalog')).toEqual([lost.run_id])
  const sweptMs = world.clock.now()
  await world.clock.advance(HOUR_MS)
  expect(Date.parse((await awaitResult(world, lost.run_id, 0)).ended_at ?? '')).toBeLessThan(sweptMs)
})

test('the sweep restarts a schedule whose alarm was dropped, and forgets a deleted one', async () => {
  const { world, sweepOnce } = await worldOfSleepers(0)
  const runs = async () => (await listRuns(world, { project })).runs.length
  await putSchedule(world.platform, { project, id: 'hourly', definition_id: 'sleep_0', cron: '0 * * * *' })
  world.objects('Schedule')[0]?.dropAlarm()
  await world.clock.advance(3.5 * HOUR_MS)
  expect(await runs()).toBe(0)
  await sweepOnce()
  expect(await runs()).toBe(1)
  expect(await sweepOnce()).not.toContain('Schedule')
  await world.clock.advance(HOUR_MS)
  expect(await runs()).toBe(2)

  await deleteSchedule(world.platform, project, 'hourly')
  await sweepOnce()
  await world.clock.advance(2 * HOUR_MS)
  expect(await sweepOnce()).toEqual(['Catalog', 'Catalog', 'Catalog'])
})
