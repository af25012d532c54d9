/** That the Catalog and the Queue are off the path of a request, and what is still promised without them. */
import { type Client, workflow } from '../../src/sdk/index.ts'
import type { Profile } from '../../src/testing/memory/distance.ts'
import { type Faults, FREE_PLAN } from '../../src/testing/memory/index.ts'
import { figure } from '../harness/markdown.ts'
import { range } from '../harness/timing.ts'
import { atLeast, atMost, type Target } from '../targets.ts'
import { Deployment, PROFILES } from './deployment.ts'

const MINUTE_MS = 60_000
const DAY_MS = 86_400_000
const RUNS = 10
/** Far below Cloudflare's 1,000 a second, so that a few hundred runs are a flood. */
const CALLS_PER_SECOND = 20
const FLOOD = 200
const BACKLOG = 1_200
/** A Catalog serves about 1,000 calls a second, and a run takes three: two summaries and its erasure. */
const MOST_STARTS_PER_SECOND = 333

const inner = workflow({ id: 'inner' })
  .waitFor('go', { event: 'go', key: '${run.run_id}', timeoutMs: DAY_MS })
  .step('work', () => 1)
/** Each request to it goes on to a child. */
const outer = workflow({ id: 'outer' }).subworkflow('child', { definition: inner })
const brief = workflow({ id: 'brief' }).sleep('nap', { ms: 1_000 })

const CONDITIONS = ['healthy', 'slow', 'down'] as const
const REQUESTS = ['start', 'signal', 'cancel'] as const

function troubled({ world }: Deployment, condition: (typeof CONDITIONS)[number]): Faults['carry'] {
  return async ({ to }, deliver) => {
    if (condition === 'healthy' || (to.kind !== 'Catalog' && to.kind !== 'Queue')) return deliver()
    if (condition === 'down') throw new Error(`the ${to.kind} is down`)
    await world.clock.sleep(10_000)
    return deliver()
  }
}

/** The mean time of each request. One that fails ends the benchmark. */
function requestMs(profile: Profile, condition: (typeof CONDITIONS)[number]) {
  const deployment = new Deployment(profile)
  return deployment.play(async () => {
    await deployment.client().definitions.put(outer)
    deployment.world.faults.carry = troubled(deployment, condition)
    const meanMs = { start: 0, signal: 0, cancel: 0 }
    for (const flow of range(RUNS).map((count) => (count % 2 === 0 ? inner : outer))) {
      // A new client looks its workflow's version up first.
      const { runs } = deployment.client()
      let runId = ''
      const requests = {
        start: async () => {
          runId = (await runs.start(flow, null, { correlation: { userId: 'ann' } })).run_id
        },
        signal: () => runs.signal(runId, { event: 'go' }),
        cancel: () => runs.cancel(runId),
      }
      for (const name of REQUESTS) {
        meanMs[name] += (await deployment.time(requests[name])) / RUNS
        await deployment.sleep(30_000)
      }
    }
    return meanMs
  })
}

/** The first of them is the first run of its project. */
function foundAtOnce(profile: Profile): Promise<number> {
  const deployment = new Deployment(profile, { variables: { STEPWARD_SHARDS: '3' } })
  return deployment.play(async () => {
    const { runs } = deployment.client()
    let found = 0
    for (const _ of range(RUNS)) {
      const { run_id } = await runs.start(inner)
      found += Number((await runs.list()).runs.some((run) => run.run_id === run_id))
    }
    return found / RUNS
  })
}

const exists = ({ runs }: Client, runId: string): Promise<boolean> =>
  runs.get(runId).then(
    () => true,
    () => false,
  )

/** Each run's summaries are lost until its user has been erased. */
function lateRunsErased(profile: Profile): Promise<number> {
  const deployment = new Deployment(profile)
  return deployment.play(async () => {
    const client = deployment.client()
    const { faults } = deployment.world
    let erased = 0
    for (const userId of range(RUNS).map(String)) {
      faults.carry = ({ from, to }, deliver) =>
        from?.kind === 'Run' && to.kind === 'Catalog' ? Promise.reject(new Error('the summary is lost')) : deliver()
      const { run_id } = await client.runs.start(brief, null, { correlation: { userId } })
      await client.runs.eraseSubject(userId)
      faults.carry = undefined
      await deployment.sleep(MINUTE_MS)
      erased += Number(!(await exists(client, run_id)))
    }
    return erased / RUNS
  })
}

/** With a sweep each minute. */
function minutesToRepair(profile: Profile): Promise<number> {
  const deployment = new Deployment(profile)
  return deployment.play(async () => {
    const client = deployment.client()
    const { run_id } = await client.runs.start(workflow({ id: 'napping' }).sleep('nap', { ms: 30_000 }))
    // Until its summary is answered, the run would set the alarm again.
    await deployment.sleep(20_000)
    deployment.world.object('Run', run_id).dropAlarm()
    for (let minutes = 0; ; minutes++) {
      if ((await client.runs.list({ status: 'succeeded' })).runs.length > 0) return minutes
      await deployment.sleep(MINUTE_MS)
      await client.sweep()
    }
  })
}

/** For one project on one shard, from one sweep on. */
function erasedPerSecond(profile: Profile): Promise<number> {
  const deployment = new Deployment(profile, { limits: FREE_PLAN })
  return deployment.play(async () => {
    const client = deployment.client()
    await client.definitions.put(brief)
    for (const _ of range(BACKLOG / 400)) await deployment.startMany(brief, 400)
    await client.projects.update({ retentionMs: 1 })
    await deployment.sleep(MINUTE_MS)
    const ms = await deployment.time(async () => {
      await client.sweep()
      while ((await client.runs.list({ limit: 1 })).runs.length > 0);
    })
    if (deployment.world.logged.length > 0) throw deployment.world.logged[0]
    return (1_000 * BACKLOG) / ms
  })
}

/** Each object that runs share takes its calls one after another. */
function limitCapacity({ world }: Deployment): void {
  const freeAt = new Map<object, number>()
  world.faults.carry = async ({ to }, deliver) => {
    if (to.kind === 'Run') return deliver()
    const turnAt = Math.max(world.clock.now(), freeAt.get(to) ?? 0)
    freeAt.set(to, turnAt + 1_000 / CALLS_PER_SECOND)
    await world.clock.sleep(turnAt - world.clock.now())
    return deliver()
  }
}

/** The time in which a project sends an event, runs a workflow on a worker and lists it, while `flooded` gets a flood. */
function roundMs(profile: Profile, flooded?: 'own' | 'other'): Promise<number> {
  const deployment = new Deployment(profile)
  const flow = workflow({ id: 'flow' }).step('work', () => 1)
  const round = async ({ runs, events }: Client, userId: string): Promise<void> => {
    await events.publish({ event: 'seen', key: userId, userId })
    await runs.startAndWait(flow, null, { correlation: { userId } })
    await runs.list({ limit: 1 })
  }
  return deployment.play(async () => {
    const clients = { own: deployment.client('own'), other: deployment.client('other') }
    for (const [project, client] of Object.entries(clients)) {
      await deployment.serve([flow], {}, project)
      await round(client, 'first')
    }
    limitCapacity(deployment)
    if (flooded) for (const user of range(FLOOD)) void round(clients[flooded], `user_${user}`).catch(() => {})
    await deployment.sleep(3_000)
    return deployment.time(() => round(clients.own, 'second'))
  })
}

const ratio = (name: string, ms: number, baseMs: number): [string, number] => [
  `${name} (${figure(ms)} against ${figure(baseMs)} ms)`,
  ms / baseMs,
]

export async function measureCatalog(profiles: readonly Profile[] = PROFILES): Promise<Target[]> {
  const targets: Target[] = []
  for (const profile of profiles) {
    const healthy = await requestMs(profile, 'healthy')
    for (const condition of ['slow', 'down'] as const) {
      const measured = await requestMs(profile, condition)
      for (const name of REQUESTS) {
        const title = `${profile}: time of a ${name} with the Catalog and the Queue ${condition}, over healthy`
        targets.push(atMost(...ratio(title, measured[name], healthy[name]), 1.05))
      }
    }
    const quietMs = await roundMs(profile)
    targets.push(
      atLeast(`${profile}: share of starts that the next list finds`, await foundAtOnce(profile), 1),
      atLeast(`${profile}: share of unlisted runs that their user's erasure catches`, await lateRunsErased(profile), 1),
      atMost(`${profile}: minutes until the sweep repairs a dropped alarm`, await minutesToRepair(profile), 10),
      atMost(
        ...ratio(`${profile}: time beside another project's flood`, await roundMs(profile, 'other'), quietMs),
        1.05,
      ),
      atLeast(
        `${profile}: runs that retention erases a second`,
        await erasedPerSecond(profile),
        MOST_STARTS_PER_SECOND,
      ),
      // It shows that the flood is one.
      atLeast(...ratio(`${profile}: time in the flooded project`, await roundMs(profile, 'own'), quietMs), 3),
    )
  }
  return targets
}
