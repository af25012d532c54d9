import { describe, expect, test } from 'vitest'
import { DAY, sleep } from '../engine/nodes.ts'
import { CHROMIUM } from '../support/chromium.ts'
import { button, nodeHasState } from './browser.ts'
import { useStage } from './stage.ts'

describe.skipIf(!CHROMIUM)('migrating from the run page', () => {
  const stage = useStage()

  test('says why a version does not fit, takes a rename, and then draws the new version', async () => {
    const { definitions, runs } = stage.client
    await definitions.put({ id: 'plan', body: { steps: [sleep('first', 0), sleep('trial', DAY)] } })
    const { run_id } = await runs.start({ definitionId: 'plan' })
    await definitions.put({ id: 'plan', body: { steps: [sleep('check', 0), sleep('begin', 0), sleep('trial', DAY)] } })
    const page = await stage.open(`runs/${run_id}`)
    await button(page, 'Migrate').click()
    const verdict = page.getByRole('dialog').getByRole('status')
    await verdict.getByText('first has ended, but is gone').waitFor()
    await page.getByLabel('The step first').selectOption('begin')
    await verdict.getByText('are skipped there: check').waitFor()
    await button(page, 'Migrate run').click()
    await nodeHasState(page, 'begin', 'succeeded')
    expect((await runs.get(run_id)).run.definition_version).toBe(2)
  })
})
