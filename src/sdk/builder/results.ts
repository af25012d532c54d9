/** What each kind of node leaves in `steps.<id>`, as the compiler sees it. */
import type { StepStatus } from '../../wire/runs.ts'
import type { StepError } from '../../wire/steps.ts'

export interface Ended {
  status: StepStatus
  error?: StepError
}

export interface Produced<Output> extends Ended {
  output: Output
}

export interface Received extends Produced<unknown> {
  event: string
}

/** A `fail` node. It never succeeds, so it adds nothing to the type of its container's output. */
export interface Failed extends Ended {
  '~fails': true
}

export type OutputOf<Result> = unknown extends Result
  ? unknown
  : Result extends { output: infer Output }
    ? Output
    : Result extends Failed
      ? never
      : null

/**
 * TypeScript infers no type argument once some are given, so it cannot see the id in `remote<Input, Output>(id)`. Such
 * steps are kept as `~remote`, `~remote+` and so on, and an id that matches no other step is taken for one of them.
 */
export type Unnamed<Suffix extends string = string> = `~remote${Suffix}`

export type Named<Id> = Id extends Unnamed ? string : Id

/** A sequence. Its steps are kept for the `until` of a loop whose body it is. */
export interface Sequenced<Output, Steps> extends Produced<Output> {
  '~steps': Steps
}

export interface Switched<Branches> extends Produced<OutputOf<Branches[keyof Branches]>> {
  branch: Named<keyof Branches>
}

/** A branch is stopped, and has no output, if another one ends the parallel. */
type BranchOutput<Branches, Id extends keyof Branches, EndsWith> = [EndsWith] extends [Id]
  ? OutputOf<Branches[Id]>
  : OutputOf<Branches[Id]> | null

export type Joined<Branches, EndsWith> = Produced<{
  [Id in keyof Branches as Named<Id>]: BranchOutput<Branches, Id, EndsWith>
}> & {
  [Id in keyof Branches]: [EndsWith] extends [Id]
    ? Branches[Id]
    : { [Key in keyof Branches[Id]]: Key extends 'output' ? Branches[Id][Key] | null : Branches[Id][Key] }
}

interface Repeated<Each, Output> extends Produced<Output> {
  outputs: Each[]
  errors: { index: number; class: StepError['class']; message: string; details?: StepError['details'] }[]
}

export type Mapped<Each> = Repeated<Each, Each[]>

export interface Looped<Each> extends Repeated<Each, Each> {
  exhausted: boolean
}
