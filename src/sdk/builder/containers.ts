/** What the compiler learns about a container from the chain that its `build` function returns. */
import type { MissingOnMax, Option, UnknownIds } from './checks.ts'
import type { BadPaths, GuardPaths, Rendered, TemplatePaths } from './references.ts'
import type { Joined, Looped, Mapped, OutputOf, Produced, Sequenced } from './results.ts'
import type {
  Chain,
  Deferred,
  DeferredInTemplate,
  Extras,
  Iteration,
  NoneRan,
  Resolved,
  RoundProblems,
  WithSteps,
} from './scope.ts'

export interface Built<C extends Chain> {
  /** For the compiler only. */
  readonly '~chain': C
}

type UnknownResult = Produced<unknown> & Record<string, unknown>

/** The members are unknown if `build` did not return its chain. */
type ChainOf<B> = [B] extends [Built<infer C>]
  ? C
  : Chain<Record<string, UnknownResult>, unknown, string, UnknownResult, never>

export type StepsOf<B> = ChainOf<B>['steps']
export type NeedsOf<B> = ChainOf<B>['needs']
type FinalOutput<B> = OutputOf<Exclude<ChainOf<B>['final'], NoneRan>>

/** The chain with an `output` template. It has no last node, since even one node then needs a sequence around it. */
export type WithOutput<Roots, C extends Chain, Template> = Chain<
  C['steps'],
  C['needs'],
  never,
  Produced<Rendered<Roots, Template>>,
  C['ahead'] | DeferredInTemplate<Roots, Template>
>

export type SequenceResult<Roots, Options, B> = Sequenced<
  Options extends { output: infer Template } ? Rendered<WithSteps<Roots, StepsOf<B>>, Template> : FinalOutput<B>,
  StepsOf<B>
>
export type SequenceProblems<Roots, Options, B> = BadPaths<
  WithSteps<Roots, StepsOf<B>>,
  TemplatePaths<Option<Options, 'output'>>
>
export type SequenceExtras<Roots, Options, B> = Extras<
  NeedsOf<B>,
  ChainOf<B>['ahead'] | DeferredInTemplate<WithSteps<Roots, StepsOf<B>>, Option<Options, 'output'>>,
  false
>

export type SwitchExtras<B> = Extras<
  NeedsOf<B>,
  ChainOf<B>['ahead'],
  NoneRan extends ChainOf<B>['final'] ? true : false
>

type EndsWith<Options> = Options extends { endsWith: readonly (infer Id)[] } ? Id : never
export type ParallelResult<Options, B> = Joined<StepsOf<B>, EndsWith<Options>>
export type ParallelProblems<Options, B> = UnknownIds<EndsWith<Options>, keyof StepsOf<B>, 'branch'>
export type ParallelExtras<B> = Extras<NeedsOf<B>, ChainOf<B>['ahead'], false>

export type ForeachResult<Options, B> = Mapped<FinalOutput<B> | (Options extends { tolerate: object } ? null : never)>
/** Its members are given the item, so they ask nothing of the input around it. */
export type ForeachExtras<B> = Extras<unknown, ChainOf<B>['ahead'], false>

type IsOneNode<B> = [keyof StepsOf<B>] extends [ChainOf<B>['last']] ? true : false
type BodyId<Id extends string> = `${Id}_body`

/** `until` reads the body and, if that is a sequence, its steps. */
type UntilScope<Roots, Id extends string, B> = Iteration &
  WithSteps<
    Roots,
    StepsOf<B> &
      (IsOneNode<B> extends true
        ? StepsOf<B>[keyof StepsOf<B>] extends { '~steps': infer Steps }
          ? Steps
          : unknown
        : Record<BodyId<Id>, Produced<FinalOutput<B>>>)
  >

type LoopAhead<Id extends string, B> =
  IsOneNode<B> extends true ? ChainOf<B>['ahead'] : Resolved<ChainOf<B>['ahead'], BodyId<Id>, Produced<FinalOutput<B>>>

export type LoopResult<B> = Looped<FinalOutput<B>>
export type LoopProblems<Roots, Id extends string, Options, B> =
  | MissingOnMax<Options>
  | BadPaths<UntilScope<Roots, Id, B>, GuardPaths<Option<Options, 'until'>>>
  | RoundProblems<Roots, LoopAhead<Id, B>>
export type LoopExtras<Roots, Id extends string, Options, B> = Extras<
  NeedsOf<B>,
  Extract<LoopAhead<Id, B>, string> | Deferred<UntilScope<Roots, Id, B>, GuardPaths<Option<Options, 'until'>>>,
  false
>
