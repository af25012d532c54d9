import { Refusal } from '../../src/common/errors.ts'
import { DAY_MS } from '../../src/common/limits.ts'
import { OBJECT_CLASSES } from '../../src/server/objects.ts'
import { sweep } from '../../src/server/sweep/sweep.ts'
import type { Profile } from '../../src/testing/memory/distance.ts'
import { drainPromises, MemoryWorld, ObjectReset } from '../../src/testing/memory/index.ts'
import { DEFAULT_POOL } from '../../src/wire/steps.ts'
import { checkHistory } from './checks/index.ts'
import { checkAtRest, checkLongAfter, checkParkedEvents } from './checks/leftovers.ts'
import { checkSchedule } from './checks/schedule.ts'
import { Dice } from './dice.ts'
import { type Fault, FaultInjector, InjectedFault } from './faults.ts'
import { CROWD, drawFeatures } from './generator/features.ts'
import { POOL } from './generator/input.ts'
import type { History } from './history.ts'
import { Ledger } from './ledger.ts'
import { Network } from './network.ts'
import { Scenario } from './scenario.ts'
import type { Stage } from './stage.ts'
import { RunStorage } from './storage.ts'
import { type Trace, traceCalls } from './trace.ts'
import { ensure, Violation } from './violation.ts'
import { SimulatedWorker } from './worker.ts'

/** Cloudflare allows 16. A chain that grows without bound passes this first, even in a short run. */
const MAX_CALL_DEPTH = 6
const MAX_REQUESTS = 100_000
const MINUTE_MS = 60_000
const TIME_TO_END_MS = 180 * MINUTE_MS

export interface SimulationOptions {
  trace?: Trace
  /** By default the seed draws one. */
  profile?: Profile
}

export interface Simulation {
  profile: Profile
  history: History
  struck: Map<Fault, number>
}

/** Plays one seed: faults for a while, then none until every run has ended, then the checks. Throws if one fails. */
export async function simulate(seed: number, { trace, profile }: SimulationOptions = {}): Promise<Simulation> {
  const failures: unknown[] = []
  const stage = setStage(seed, profile, (error) => failures.push(error))
  const { world } = stage
  if (trace) traceCalls(world, trace)
  const storage = new RunStorage(stage)
  const stopWatching = storage.watchCommits()
  let simulation: Simulation | undefined
  stage.spawn(
    perform(stage, storage, trace).then((history) => {
      simulation = { profile: stage.profile, history, struck: stage.injector.struck }
    }),
  )
  do {
    await drainPromises()
    failures.push(...world.logged.splice(0).filter((error) => !isInjected(error)))
  } while (!simulation && failures.length === 0 && world.clock.fireNext())
  stopWatching()
  if (failures.length > 0) throw failures[0]
  ensure(simulation, 'every request is answered')
  return simulation
}

const isInjected = (error: unknown): boolean =>
  error instanceof InjectedFault ||
  error instanceof ObjectReset ||
  (error instanceof Refusal && error.body.error === 'unavailable')

function setStage(seed: number, chosen: Profile | undefined, fail: (error: unknown) => void): Stage {
  const dice = new Dice(seed)
  const variables = { STEPWARD_SHARDS: dice.pick(['1', '1', '2']) }
  // Drawn even when one is chosen, so that naming the seed's own profile plays the same seed.
  const drawn = dice.pick(['zero', 'near', 'far'])
  const profile = chosen ?? drawn
  const world = new MemoryWorld({ classes: OBJECT_CLASSES, seed: ~seed, variables, profile })
  const injector = new FaultInjector(dice, world)
  Object.assign(world.faults, injector.faults)
  world.faults.carry = (call, deliver) => {
    const { depth, from, to, message } = call
    if (depth <= MAX_CALL_DEPTH && world.counts.requests < MAX_REQUESTS) return injector.faults.carry(call, deliver)
    const check = depth > MAX_CALL_DEPTH ? 'call depth stays bounded' : 'nothing spins'
    fail(new Violation(check, { depth, from: from?.kind, to: to.kind, message }))
    return new Promise(() => {})
  }
  const network = new Network(world, injector, dice)
  const features = seed % 8 === 7 ? CROWD : drawFeatures(dice)
  const spawn = (actor: Promise<unknown>): void => void actor.catch(fail)
  return { world, profile, dice, injector, network, features, ledger: new Ledger(), spawn }
}

async function perform(stage: Stage, storage: RunStorage, trace?: Trace): Promise<History> {
  const { world, dice, injector, features, ledger } = stage
  const { clock } = world
  const pools = features.has('pools')
    ? [[DEFAULT_POOL], dice.chance(0.5) ? [POOL] : [POOL, DEFAULT_POOL]]
    : dice.list(1, 2, () => [DEFAULT_POOL])
  const workers = pools.map((names, index) => new SimulatedWorker(stage, `worker-${index}`, names))
  for (const worker of workers) stage.spawn(worker.serve())
  const calmMs = clock.now() + dice.between(2_000, 120_000)
  clock.after(calmMs - clock.now(), () => injector.calm())
  let played = false
  stage.spawn(
    new Scenario(stage, trace).play().then(() => {
      played = true
    }),
  )

  // Stray copies of messages land for up to a minute after the calm, and one of them may start a run.
  while (!played || clock.now() < calmMs + MINUTE_MS || storage.unsettled().length > 0) {
    if (clock.now() > calmMs + TIME_TO_END_MS) {
      ensure(
        false,
        'every run ends',
        storage.unsettled().map(({ run, outbox }) => ({
          id: run.spec.id,
          head: run.head,
          frames: [...run.frames.entries()],
          outbox: [...outbox.messages.values()],
        })),
      )
    }
    await passMinutes(stage, 1)
  }
  await passMinutes(stage, 1)
  for (const worker of workers) worker.stop()
  await passMinutes(stage, 15)
  const history = {
    records: await storage.records(),
    ledger,
    troubledFromMs: injector.firstStrikeMs,
    distance: world.distance,
  }
  for (const { journal } of history.records.values()) for (const entry of journal) trace?.(JSON.stringify(entry))
  checkHistory(history)
  const scheduleStalled = [...injector.lostAlarms].some(({ kind }) => kind === 'Schedule')
  checkSchedule(history, scheduleStalled ? Number.POSITIVE_INFINITY : calmMs + MINUTE_MS)
  checkAtRest(stage, storage)
  checkParkedEvents(stage, history)
  await clock.sleep(90 * DAY_MS)
  await checkLongAfter(stage, history)
  return history
}

/** The sweep runs only in seeds that lost an alarm. In the others it would hide an alarm that was never set. */
async function passMinutes({ world, injector, network }: Stage, minutes: number): Promise<void> {
  for (let left = minutes; left > 0; left--) {
    await world.clock.sleep(MINUTE_MS)
    if (injector.lostAlarms.size > 0) await network.attempt(({ platform }) => sweep(platform))
  }
}
