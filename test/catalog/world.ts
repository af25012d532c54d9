import { expect, onTestFinished } from 'vitest'
import { Refusal } from '../../src/common/errors.ts'
import { projectCatalogOf, shardCatalogOf } from '../../src/server/catalog/address.ts'
import { fileSummary, searchCatalog } from '../../src/server/catalog/client.ts'
import { SEAL_BYTES } from '../../src/server/catalog/project/project-catalog.ts'
import { OBJECT_CLASSES } from '../../src/server/objects.ts'
import { setRetention } from '../../src/server/sweep/retention.ts'
import { sweep } from '../../src/server/sweep/sweep.ts'
import { FREE_PLAN, MemoryWorld, ObjectReset } from '../../src/testing/memory/index.ts'
import { storeInFormat1 } from './format-1.ts'
import { ReleasedCatalog } from './released-catalog.ts'
import { START_MS } from './summaries.ts'

/** Tries again after `unavailable`, as a run's outbox or a client does. */
export async function retrying(act) {
  for (let tries = 1; ; tries++) {
    try {
      return await act()
    } catch (error) {
      if (tries === 5 || error.body?.error !== 'unavailable') throw error
    }
  }
}

export const newestFirst = (summaries) =>
  summaries.map(({ run }) => run).sort((a, b) => (a.created_at + a.run_id < b.created_at + b.run_id ? 1 : -1))

/** Real Catalogs on one shard, with stand-ins for runs. Until `upgrade()`, a `released` world has those of 0.1.0. */
export function catalogWorld({ released = false, variables = {} } = {}) {
  let isReleased = (_name) => released
  /** The last summary of each run that exists. */
  const runs = new Map()
  const [woken, erased] = [[], []]

  class Run {
    constructor({ name }) {
      this.id = name
    }
    repair() {
      if (runs.has(this.id)) woken.push(this.id)
      return runs.has(this.id)
    }
    async erase() {
      if (!runs.has(this.id)) throw new Refusal('not_found', 'no such run')
      if (runs.get(this.id).hasLiveChild) return 'in_flight'
      erased.push(this.id)
      await retrying(() => file({ ...runs.get(this.id), revision: 3, erases: true }))
      runs.delete(this.id)
      return { runs: 1 }
    }
  }

  /** The names of the Catalogs that have reached the size at which they are sealed. */
  const full = new Set()
  let writeDirectly: ((host: unknown) => void) | undefined

  function AnyCatalog(host, platform) {
    if (writeDirectly) return { list: () => writeDirectly(host) }
    const sizeBytes = () => (full.has(host.name) ? SEAL_BYTES : host.sizeBytes())
    return new (isReleased(host.name) ? ReleasedCatalog : OBJECT_CLASSES.Catalog)({ ...host, sizeBytes }, platform)
  }

  const world = new MemoryWorld({
    classes: { ...OBJECT_CLASSES, Catalog: AnyCatalog, Run },
    startMs: START_MS,
    variables,
    limits: FREE_PLAN,
  })
  const { platform } = world
  onTestFinished(() => expect(world.logged.filter((fault) => !(fault instanceof ObjectReset))).toEqual([]))

  function file(summary, shard = 0) {
    if (!summary.erases) runs.set(summary.run.run_id, summary)
    return fileSummary(platform, shard, summary)
  }

  return {
    world,
    runs,
    woken,
    erased,
    full,
    file,
    sweep: () => sweep(platform),
    setRetention: (project, retention_ms) => setRetention(platform, project, { retention_ms }),
    /** For the project `default`, which must have no Catalog yet. */
    async storeInFormat1(summaries) {
      for (const summary of summaries) if (!summary.erases) runs.set(summary.run.run_id, summary)
      writeDirectly = (host) => storeInFormat1(host, summaries)
      await projectCatalogOf(platform, { project: 'default', shard: 0, volume: 0 }).list({})
      writeDirectly = undefined
      for (const object of world.objects()) object.restart()
    },
    /** Gives the new code to every Catalog but those that `spares` names. */
    upgrade(spares = (_name) => false) {
      isReleased = spares
      for (const object of world.objects('Catalog')) object.restart()
    },
    /** Every page. */
    async list(filter = {}, limit = 50) {
      const found = []
      let rest = {}
      do {
        const { rows, ...reached } = await searchCatalog(platform, { project: 'default', ...filter, limit, ...rest })
        found.push(...rows.map(({ run }) => run))
        rest = reached
      } while (rest.below ?? rest.above)
      return found
    },
    /** As a run of 0.1.0 does it. */
    async fileAsReleased(summary) {
      if (!summary.erases) runs.set(summary.run.run_id, summary)
      for (let volume = 0; ; volume++) {
        const { sealedAt = Infinity } = await shardCatalogOf(platform, 0, volume).file(summary)
        if (Date.parse(summary.run.created_at) <= sealedAt) return
      }
    },
    /** As a router of 0.1.0 does it. */
    async listAsReleased(project = 'default') {
      const found = []
      for (let volume = 0, more = true; more; volume++) {
        const { rows, sealed } = await shardCatalogOf(platform, 0, volume).search({ project, limit: 5_000 })
        found.unshift(...rows.map(({ run }) => run))
        more = sealed
      }
      return found
    },
    /** The Catalog calls that `act` makes, as `<name> <method>`. */
    async callsOf(act) {
      const calls = []
      world.faults.carry = ({ to, message }, deliver) => {
        if (to.kind === 'Catalog') calls.push(`${to.name} ${JSON.parse(message).method}`)
        return deliver()
      }
      await act()
      world.faults.carry = undefined
      return calls
    },
    /** Resets a Catalog at its `nth` commit from now. The result says whether that has happened. */
    resetAt(nth, side) {
      let commits = 0
      world.faults.commit = () => (++commits === nth ? side : undefined)
      return () => commits >= nth
    },
    holders: (text) =>
      world.objects().flatMap(({ name, disk }) => (String(disk.allRows()).includes(text) ? [name] : [])),
  }
}
