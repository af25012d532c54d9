import { clip } from '../../src/common/json.ts'
import type { MemoryWorld } from '../../src/testing/memory/index.ts'
import type { ObjectHandle } from '../../src/testing/memory/seams.ts'

export type Trace = (line: string) => void

const nameOf = (object?: ObjectHandle): string => (object ? `${object.kind} ${object.name.slice(0, 10)}` : 'router')

/** Prints each call as it is handled, each alarm and each reset. It changes nothing about the order of events. */
export function traceCalls({ faults, clock }: MemoryWorld, trace: Trace): void {
  const { carry, alarm, commit, lostCommits } = faults
  const say = (line: string): void => trace(`${new Date(clock.now()).toISOString().slice(11, 23)} ${line}`)
  faults.carry = (call, deliver) => {
    const title = `${nameOf(call.from)} > ${nameOf(call.to)} (depth ${call.depth})`
    const traced = (): Promise<string> => {
      say(`${title} ${clip(call.message?.replace(/^.*?"method":/, '') ?? 'listen', 400)}`)
      const reply = deliver()
      reply.then(
        (text) => text && say(`${title} answered ${clip(text, 400)}`),
        (error) => say(`${title} threw ${error}`),
      )
      return reply
    }
    return carry?.(call, traced) ?? traced()
  }
  faults.alarm = (object, fire) => {
    alarm?.(object, () => {
      say(`${nameOf(object)} alarm`)
      fire()
    })
    if (object.alarmMs === undefined) say(`${nameOf(object)} lost its alarm`)
  }
  faults.lostCommits = (object, unconfirmed) => {
    const lost = lostCommits?.(object, unconfirmed) ?? 0
    say(`${nameOf(object)} was reset, and lost ${lost} of ${unconfirmed} unconfirmed commits`)
    return lost
  }
  faults.commit = (object) => {
    const fault = commit?.(object)
    if (fault) say(`${nameOf(object)} ${fault}`)
    return fault
  }
}
