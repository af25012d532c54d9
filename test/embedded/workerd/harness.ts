import { onTestFinished } from 'vitest'
import { spawnDeployment } from '../../support/deployment.ts'
import { listenOnLoopback } from '../../support/loopback.ts'
import { bundleWorker } from '../../support/workerd.ts'

export const never = new Promise(() => {})

/** Deploys app.ts. Its bodies' calls are listed in `calls`, and get what `answer` gives. */
export async function deployApp(answer, environment = {}) {
  const calls = []
  const outside = await listenOnLoopback(({ body }) => {
    calls.push(JSON.parse(body))
    return answer(calls.at(-1))
  })
  onTestFinished(outside.close)
  const bundle = (CODE) => bundleWorker('test/embedded/workerd/app.ts', { OUTSIDE: outside.url, CODE })
  const deployment = await spawnDeployment(await bundle('old'), environment)
  onTestFinished(deployment.stop)
  return { deployment, runs: deployment.client.runs, calls, bundle }
}
