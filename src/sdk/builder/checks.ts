/** How the compiler rejects options that do not fit the steps so far. */

import type { WorkOptions } from './options.ts'
import type {
  BadPaths,
  GuardPaths,
  IsLiteral,
  Known,
  Rendered,
  StepIdsIn,
  TemplateOf,
  TemplatePaths,
} from './references.ts'
import type { Named } from './results.ts'
import type { Workflow } from './workflow.ts'

export type Option<Options, Name extends string> = Name extends keyof Options ? Options[Name] : undefined

type LimitOption<Options, Name extends string> = Option<NonNullable<Option<Options, 'rate' | 'concurrency'>>, Name>

/** Intersected with an argument's type, it lets the argument pass or puts the problems into the compiler's message. */
export type Unless<Problems> = [Problems] extends [never] ? unknown : { problem: Problems }

type UnknownOptions<Options, Shape> = Options extends object
  ? `${Exclude<keyof Options, keyof NonNullable<Shape>> & string}: no such option`
  : never

/** The options in which a lone `${path}` may stand for a number, and for a name. */
type Numbers<Options> = Extract<Option<Options, 'ms' | 'timeoutMs' | 'priority'> | LimitOption<Options, 'max'>, string>
type Names<Options> = Extract<Option<Options, 'pool' | 'definition'>, string>

type Mistyped<Scope, Text, Wanted, Noun extends string> = Text extends string
  ? [Rendered<Scope, Text, never>] extends [never]
    ? never
    : [Extract<Rendered<Scope, Text, never>, Wanted>] extends [never]
      ? `${Text}: not ${Noun}`
      : never
  : never

/** The paths that are read before the node runs. */
export type PathsRead<Options> =
  | TemplatePaths<Option<Options, 'input'>>
  | TemplatePaths<Option<Options, 'key' | 'at' | 'timeoutAt' | 'message'> | LimitOption<Options, 'key'>>
  | TemplatePaths<Numbers<Options> | Names<Options>>
  | GuardPaths<Option<Options, 'when'>>
  | Extract<Option<Options, 'over'>, string>

/** A sentence for each of `Ids` that is none of the `Allowed`. */
export type UnknownIds<Ids, Allowed, Noun extends string> = Ids extends string
  ? IsLiteral<Ids> extends true
    ? Ids extends Named<Allowed>
      ? never
      : `no ${Noun} is called ${Ids}`
    : never
  : never

type MisplacedEndWhen<Scope, Options> = [Scope, Options] extends [{ run: { error: string } }, { endWhen: object }]
  ? 'endWhen cannot be used in onFailure'
  : never

/**
 * Lets options pass that name only known fields, and read only what is in `Before` the node or, for `endWhen`, `After` it.
 * Signatures write `Options & Check<...>` out, since under an alias the compiler would print all these arguments.
 */
export type Check<Options, Shape, Before, After = Before, OtherProblems = never> = NoInfer<
  Unless<
    | UnknownOptions<Options, Shape>
    | UnknownOptions<Option<Options, 'retry'>, WorkOptions['retry']>
    | UnknownOptions<Option<Options, 'rate'>, WorkOptions['rate']>
    | UnknownOptions<Option<Options, 'concurrency'>, WorkOptions['concurrency']>
    | BadPaths<Before, PathsRead<Options>>
    | BadPaths<After, GuardPaths<Option<Options, 'endWhen'>>>
    | Mistyped<Before, Numbers<Options>, number, 'a number'>
    | Mistyped<Before, Names<Options>, string, 'a name'>
    | UnknownIds<Option<Options, 'acceptSince'>, StepIdsIn<Before>, 'earlier step'>
    | MisplacedEndWhen<Before, Options>
    | OtherProblems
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

/** Rejects a node that would be given something other than it `Takes`. */
export type InputCheck<Roots, Options, Default, Takes> = NoInfer<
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

/** A remote step's `input` must have the shape of what it `Takes`, and may be left out only if the default fits. */
export type RemoteInput<Default, Takes> = unknown extends Takes
  ? unknown
  : [Known<Default, never>] extends [Takes]
    ? { input?: TemplateOf<Takes> }
    : { input: TemplateOf<Takes> }
