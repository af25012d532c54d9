/** What the compiler knows about the steps so far, and how it rejects options that do not fit them. */
import type { Correlation, StepStatus } from '../../wire/runs.ts'
import type { StepError } from '../../wire/steps.ts'
import type { Workflow } from './blueprint.ts'
import type { WorkOptions } from './options.ts'
import type { BadPaths, GuardPaths, Known, Rendered, TemplatePaths } from './references.ts'

export type Nothing = Record<never, never>

export interface Ended {
  status: StepStatus
  error?: StepError
}

export interface Produced<Output> extends Ended {
  output: Output
}

export interface Repeated<Output, Latest> extends Produced<Latest> {
  outputs: Output[]
  errors: { index: number; class: StepError['class']; message: string; details?: StepError['details'] }[]
}

/** The roots that a path can read. */
export interface Scope<Input, Steps> {
  input: Input
  steps: Steps
  run: {
    run_id: string
    root_run_id: string
    project: string
    definition_id: string
    definition_version: number
    correlation: Correlation
    /** The tick of the schedule that started the run, if one did. */
    scheduled_for?: string
  }
}

export type WithStep<Roots, Id extends string, Step> = Roots & { steps: Record<Id, Step> }

/** What a compensation reads. With `whenUnknown`, the step that it undoes may have no output. */
export type Undoing<Roots, Id extends string, Options> =
  true extends Option<Options, 'whenUnknown'> ? Roots & { '~inDoubt': Id } : Roots

export type Option<Options, Name extends string> = Name extends keyof Options ? Options[Name] : undefined

/** Intersected with an argument's type, it lets the argument pass or puts the problems into the compiler's message. */
export type Unless<Problems> = [Problems] extends [never] ? unknown : { problem: Problems }

type Strays<Options, Shape> = Options extends object
  ? `${Exclude<keyof Options, keyof NonNullable<Shape>> & string}: no such option`
  : never

type PathsRead<Options> =
  | TemplatePaths<Option<Options, 'input' | 'key' | 'at' | 'timeoutAt'>>
  | TemplatePaths<Option<NonNullable<Option<Options, 'rate'>>, 'key'>>
  | GuardPaths<Option<Options, 'when'>>
  | Extract<Option<Options, 'over'>, string>
  | `steps.${Extract<Option<Options, 'acceptSince'>, string>}`

/** Options that name only known fields, and read only what is in `Before` the node or, for `endWhen`, `After` it. */
export type Checked<Options, Shape, Before, After = Before> = Options &
  NoInfer<
    Unless<
      | Strays<Options, Shape>
      | Strays<Option<Options, 'retry'>, WorkOptions['retry']>
      | Strays<Option<Options, 'rate'>, WorkOptions['rate']>
      | BadPaths<Before, PathsRead<Options>>
      | BadPaths<After, GuardPaths<Option<Options, 'endWhen'>>>
    >
  >

export type MissingOnMax<Options> = Options extends { until: object }
  ? Options extends { onMax: string }
    ? never
    : "onMax is required beside until: 'fail' or 'succeed'"
  : never

/** What a node is given: its rendered `input`, or else `Default`. */
export type Given<Roots, Options, Default, Otherwise = unknown> = Options extends { input: infer Template }
  ? Rendered<Roots, Template, Otherwise>
  : 'input' extends keyof Options
    ? Otherwise
    : Known<Default, Otherwise>

/** A node's id, rejected if the node would be given something other than it `Takes`. */
export type Fed<Id, Roots, Options, Default, Takes> = Id &
  NoInfer<
    [Given<Roots, Options, Default, never>] extends [Takes]
      ? unknown
      : { problem: 'the input does not fit'; given: Given<Roots, Options, Default>; wanted: Takes }
  >

/** What a node asks of the default input: nothing, if it has an `input` of its own. */
export type Asks<Options, Takes> = 'input' extends keyof Options ? unknown : Takes

type ChildTypes<Options> = Options extends { definition: Workflow<infer Input, infer Output> }
  ? { input: Input; output: Output }
  : { input: unknown; output: unknown }

export type ChildInput<Options> = ChildTypes<Options>['input']
export type ChildOutput<Options> = ChildTypes<Options>['output']
