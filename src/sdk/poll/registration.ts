/** A worker's definitions are published in parts, since one request has limits on its size and on the calls it may make. */
import type { Registration } from '../../wire/steps.ts'
import type { Workflow } from '../builder/workflow.ts'
import type { Connection } from '../client/connection.ts'

/** Each takes up to five of the 1,000 calls that the free plan allows a request. */
const MAX_DEFINITIONS = 100
/** Under the megabyte that common proxies allow. */
const MAX_CHARS = 900_000

/** The versions of one definition stay together, since the engine numbers them with an eye on each other. */
function partsOf(workflows: Workflow[]): Workflow[][] {
  const parts: Workflow[][] = []
  let chars = 0
  for (const id of new Set(workflows.map((workflow) => workflow.id))) {
    const versions = workflows.filter((workflow) => workflow.id === id)
    const more = JSON.stringify(versions.map((workflow) => workflow.document())).length
    const last = parts.at(-1)
    const fits = last && last.length + versions.length <= MAX_DEFINITIONS && chars + more <= MAX_CHARS
    if (fits) last.push(...versions)
    else parts.push(versions)
    chars = fits ? chars + more : more
  }
  return parts
}

/** Gives each workflow with what the engine says of it. */
export async function* register(
  connection: Connection,
  workerId: string,
  workflows: Workflow[],
  options: { signal: AbortSignal; onOutage(error: Error): void },
): AsyncGenerator<[Workflow, Registration['registered'][number]]> {
  for (const part of partsOf(workflows)) {
    const definitions = part.map((workflow) => workflow.document())
    const { registered } = await connection.call('registerWorker', {
      ...options,
      body: { project: connection.project, worker_id: workerId, definitions },
      persistent: true,
      isAnswer: (answer: Partial<Registration>) => Array.isArray(answer.registered),
    })
    for (const [index, workflow] of part.entries()) if (registered[index]) yield [workflow, registered[index]]
  }
}
