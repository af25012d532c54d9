/** What a node can read, from where its builder stands and what has been added to it. */
import type { Correlation } from '../../wire/runs.ts'
import type { Option, PathsRead } from './checks.ts'
import type { At, BadPaths, GuardPaths, PathsAhead, StepIdOf, StepIdsIn, TemplatePaths } from './references.ts'
import type { Unnamed } from './results.ts'

export type Nothing = Record<never, never>

/** Where a builder's nodes stand in the workflow. */
export interface Level<Roots = unknown, Default = unknown, Layout = unknown, InRound = unknown> {
  /** The roots that paths read, with the earlier steps of the sequences around. */
  roots: Roots
  /** What a node with no `input` is given. */
  default: Default
  /** `sequence`, or `branches`, which cannot read each other. */
  layout: Layout
  /** Whether the nearest `foreach` or `loop` around is a loop, so that the nodes have a round before. */
  inRound: InRound
}

/** What has been added to a builder. */
export interface Chain<Steps = unknown, Needs = unknown, Last = unknown, Final = unknown, Ahead = unknown> {
  /** The results by id. */
  steps: Steps
  /** What the bodies ask of the default input. */
  needs: Needs
  /** The id of the node just added. */
  last: Last
  /** The result of each node that may be the last to run, and `NoneRan` if all may be skipped. */
  final: Final
  /** The paths into the round before whose node is still to come, and `{ problem }` for each that proved wrong. */
  ahead: Ahead
}

export type NoneRan = 'none ran'
export type EmptyChain = Chain<Nothing, unknown, never, NoneRan, never>

interface RunRoots<Input> {
  input: Input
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

export interface TopLevel<Input, Output, Start> extends Level<RunRoots<Input>, Input, 'sequence', false> {
  workflow: { output: Output; start: Start }
}

/** What the next node reads. */
export type Scope<L extends Level, C extends Chain> = L['roots'] & {
  steps: L['layout'] extends 'branches' ? Nothing : C['steps']
}

export type WithSteps<Roots, Steps> = Roots & { steps: Steps }
export type WithStep<Roots, Id, Result> = WithSteps<Roots, Record<Id & string, Result>>

/** What a compensation reads. With `whenUnknown`, the step that it undoes may have no output. */
export type UndoScope<L extends Level, C extends Chain, Options> = WithSteps<
  L['roots'],
  L['layout'] extends 'branches' ? Pick<C['steps'], C['last'] & keyof C['steps']> : C['steps']
> &
  (true extends Option<Options, 'whenUnknown'> ? { '~inDoubt': C['last'] } : unknown)

export type Inside<L extends Level, C extends Chain, Layout> = Level<Scope<L, C>, L['default'], Layout, L['inRound']>

export type ItemOf<Roots, Options> =
  At<Roots, Option<Options, 'over'>> extends readonly (infer Item)[] | null ? Item : unknown

export type InsideForeach<Roots, Id extends string, Item> = Level<
  Omit<Roots, 'item'> & { item: Item; index: number; items: Record<Id, Item> },
  Item,
  'sequence',
  false
>

export type Iteration = { iter: { index: number } }

export type InsideLoop<Roots, Default> = Level<Roots & Iteration & { '~inLoop': true }, Default, 'sequence', true>

export type InsideOnFailure<Input, Steps> = Level<
  WithSteps<RunRoots<Input>, Steps> & { run: { error: string; error_code: string; failed_step?: string } },
  Input,
  'sequence',
  false
>

/** The key of a `remote` step: its id if the compiler saw that, or else the first free `Unnamed`. */
export type RemoteId<Id extends string, Taken, Key extends string = Unnamed<''>> = string extends Id
  ? string extends Taken
    ? string
    : Key extends Taken
      ? RemoteId<Id, Taken, `${Key}+`>
      : Key
  : Id

/** The paths whose check must wait for the rest of a loop. Beside an unnamed step, any id may be right. */
export type Deferred<Roots, Path> = Roots extends { '~inLoop': true }
  ? [StepIdsIn<Roots> & Unnamed] extends [never]
    ? PathsAhead<Roots, Path>
    : never
  : never

export type DeferredInTemplate<Roots, Template> = Deferred<Roots, TemplatePaths<Template>>

type Problem<Text> = Text extends string ? { problem: Text } : never

/** Checks the deferred paths that read the node `Id`, now that its result is known, and keeps the others. */
export type Resolved<Ahead, Id, Result> = Ahead extends string
  ? Id extends Unnamed
    ? never
    : StepIdOf<Ahead> extends Id
      ? Problem<BadPaths<WithStep<unknown, Id, Result>, Ahead>>
      : Ahead
  : Ahead

/** What is wrong with the deferred paths when a loop closes. Those still open may yet fit a loop around it. */
export type RoundProblems<Roots, Ahead> = Ahead extends { problem: infer Text }
  ? Text
  : Roots extends { '~inLoop': true }
    ? never
    : `${Ahead & string}: no step called ${StepIdOf<Ahead> & string} can be read here, in this round or the one before`

/** A node reads the round before of itself, of the containers around it and of later steps, but of no other branch. */
type AheadAfter<L extends Level, Earlier, Own, Id, Result> = L['inRound'] extends true
  ? Resolved<Own, Id, Result> | (L['layout'] extends 'branches' ? Earlier : Resolved<Earlier, Id, Result>)
  : Earlier | Own

/** What a node brings besides its result. */
export interface Extras<Needs = unknown, Ahead = unknown, MaySkip = unknown> {
  needs: Needs
  /** The deferred paths of its members. */
  ahead: Ahead
  /** Whether it can be skipped even with no `when`. */
  maySkip: MaySkip
}

export type Leaf<Needs = unknown> = Extras<Needs, never, false>

/** The chain with one more node. */
export type Appended<L extends Level, C extends Chain, Id extends string, Result, Options, E extends Extras> = Chain<
  C['steps'] & Record<Id, Result>,
  C['needs'] & E['needs'],
  Id,
  Result | (Options extends { when: object } ? C['final'] : E['maySkip'] extends true ? C['final'] : never),
  AheadAfter<
    L,
    C['ahead'],
    | E['ahead']
    | Deferred<Scope<L, C>, PathsRead<Options>>
    | Deferred<WithStep<Scope<L, C>, Id, Result>, GuardPaths<Option<Options, 'endWhen'>>>,
    Id,
    Result
  >
>

/** The chain with a compensation on its last node. */
export type Compensated<L extends Level, C extends Chain, Options, Needs> = Chain<
  C['steps'],
  C['needs'] & Needs,
  C['last'],
  C['final'],
  C['ahead'] | Deferred<UndoScope<L, C, Options>, PathsRead<Options>>
>
