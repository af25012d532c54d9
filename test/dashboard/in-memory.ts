import type { Stage } from './browser.ts'

/** The real dashboard, with its reads answered by an engine in memory, where a week can pass. */
export async function openInMemory(stage: Stage, engine, { path = '', headers = {}, ...options } = {}) {
  await engine.advance(Date.now() - engine.now())
  const page = await stage.newPage(options)
  await page.route('**/v1/api/**', async (route) => {
    const [, target] = route.request().url().split('/v1/api')
    const response = await engine.fetch('GET', target, undefined, headers)
    await route.fulfill({ status: response.status, json: await response.json() })
  })
  await page.addInitScript(() => sessionStorage.setItem('stepward.key', 'any'))
  await page.goto(`${stage.engine.url}/#/${path}`)
  return page
}
