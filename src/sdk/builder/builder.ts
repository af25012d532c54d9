/** The builder as the compiler sees it. `Draft` is the same object at run time. */
import type { StepBody } from '../context.ts'
import type { Stored } from '../stored.ts'
import type { Asks, Check, ChildInput, ChildOutput, Given, InputCheck, RemoteInput, Unless } from './checks.ts'
import type * as Container from './containers.ts'
import { Draft } from './draft.ts'
import type { Data } from './guards.ts'
import type * as Shape from './options.ts'
import type { BadPaths, Rendered, StepIdsIn, TemplatePaths } from './references.ts'
import type { Ended, Failed, Produced, Received, Switched } from './results.ts'
import type {
  Appended,
  Chain,
  Compensated,
  EmptyChain,
  Extras,
  Inside,
  InsideForeach,
  InsideLoop,
  InsideOnFailure,
  ItemOf,
  Leaf,
  Level,
  Nothing,
  RemoteId,
  Scope,
  TopLevel,
  UndoScope,
  WithStep,
} from './scope.ts'
import type { Workflow } from './workflow.ts'

type BuilderAt<L extends Level, C extends Chain> = L extends { workflow: { output: infer Output; start: infer Start } }
  ? WorkflowBuilder<L['default'], C['steps'], C['needs'], Output, Start, C['last']>
  : MemberBuilder<L, C>

/** The builder with one more node. */
type Next<L extends Level, C extends Chain, Id extends string, Result, Options, E extends Extras = Leaf> = BuilderAt<
  L,
  Appended<L, C, Id, Result, Options, E>
>

/** Checks the options of a node that will be known as `Id`, with the fields of `Result`. */
type NodeCheck<Options, Fields, Roots, Id, Result, OtherProblems = never> = Check<
  Options,
  Fields,
  Roots,
  WithStep<Roots, Id, Result>,
  OtherProblems
>

type TemplateCheck<Roots, Template> = NoInfer<Unless<BadPaths<Roots, TemplatePaths<Template>>>>

type Build<L extends Level, B> = (members: MemberBuilder<L, EmptyChain>) => B

type AddWork<L extends Level, C extends Chain> = <
  Id extends string,
  const Options extends Shape.StepOptions = Nothing,
  Takes = Given<Scope<L, C>, Options, L['default']>,
  Returns = unknown,
>(
  id: Id & InputCheck<Scope<L, C>, Options, L['default'], Takes>,
  body: StepBody<Takes, Returns>,
  options?: Options & NodeCheck<Options, Shape.StepOptions, Scope<L, C>, Id, Produced<Stored<Returns>>>,
) => Next<L, C, Id, Produced<Stored<Returns>>, Options, Leaf<Asks<Options, Takes>>>

type AddLeaf<L extends Level, C extends Chain, Fields, Result> = <Id extends string, const Options extends Fields>(
  id: Id,
  options: Options & NodeCheck<Options, Fields, Scope<L, C>, Id, Result>,
) => Next<L, C, Id, Result, Options>

/** The nodes, which may stand at any depth. Each method adds one and returns the builder. */
interface NodeBuilder<L extends Level, C extends Chain> {
  /** A task that a worker runs. What `body` returns is `steps.<id>.output`. */
  step: AddWork<L, C>

  /** A task that calls models, shown apart in traces and the dashboard. */
  agent: AddWork<L, C>

  /**
   * A task whose body lives in another service, which serves its `pool`. TypeScript cannot see the id once type arguments
   * are given: repeat it as the third, and later references to the step are checked exactly.
   */
  remote<
    Input = unknown,
    Output = unknown,
    Id extends string = string,
    const Options extends Shape.RemoteOptions = Shape.RemoteOptions,
  >(
    id: Id,
    options: Options &
      NodeCheck<Options, Shape.RemoteOptions, Scope<L, C>, Id, Produced<Output>> &
      NoInfer<RemoteInput<L['default'], Input>>,
  ): Next<L, C, RemoteId<Id, StepIdsIn<Scope<L, C>> | keyof C['steps']>, Produced<Stored<Output>>, Options>

  /**
   * Undoes the step, agent, subworkflow or wait just added. If that succeeded and the run then fails, times out or is
   * cancelled, compensations run newest first before the run ends. So do those of a stopped branch or a tolerated item.
   */
  compensate<
    const Options extends Shape.CompensateOptions = Nothing,
    Takes = Given<UndoScope<L, C, Options>, Options, L['default']>,
  >(
    id: string & InputCheck<UndoScope<L, C, Options>, Options, L['default'], Takes>,
    body: StepBody<Takes>,
    options?: Options & Check<Options, Shape.CompensateOptions, UndoScope<L, C, Options>>,
  ): BuilderAt<L, Compensated<L, C, Options, Asks<Options, Takes>>>

  /** Waits for a duration. Nothing is awake meanwhile. */
  sleep: AddLeaf<L, C, Shape.SleepOptions, Ended>

  /** Waits for an instant. Nothing is awake meanwhile. */
  sleepUntil: AddLeaf<L, C, Shape.SleepUntilOptions, Ended>

  /** Waits for an event or a signal. Its payload is `steps.<id>.output`. */
  waitFor: AddLeaf<L, C, Shape.WaitForOptions, Received>

  /** Fails as `fatal` with the rendered `message`. It needs no worker. */
  fail: AddLeaf<L, C, Shape.FailOptions, Failed>

  /** Runs another workflow as a child, with a journal of its own. Its output is `steps.<id>.output`. */
  subworkflow<Id extends string, const Options extends Shape.ChildOptions>(
    id: Id & InputCheck<Scope<L, C>, Options, L['default'], ChildInput<Options>>,
    options: Options & NodeCheck<Options, Shape.ChildOptions, Scope<L, C>, Id, Produced<ChildOutput<Options>>>,
  ): Next<L, C, Id, Produced<ChildOutput<Options>>, Options, Leaf<Asks<Options, ChildInput<Options>>>>

  /** Runs steps in order, as one node: a branch of several steps, or with `onError: 'continue'` a try block. */
  sequence<Id extends string, B, const Options extends Shape.SequenceOptions = Nothing>(
    id: Id,
    build: Build<Inside<L, C, 'sequence'>, B>,
    options?: Options &
      NodeCheck<
        Options,
        Shape.SequenceOptions,
        Scope<L, C>,
        Id,
        Container.SequenceResult<Scope<L, C>, Options, B>,
        Container.SequenceProblems<Scope<L, C>, Options, B>
      >,
  ): Next<
    L,
    C,
    Id,
    Container.SequenceResult<Scope<L, C>, Options, B>,
    Options,
    Container.SequenceExtras<Scope<L, C>, Options, B>
  >

  /** Runs the first branch whose `when` holds; only the last may have none. `steps.<id>.branch` says which ran. */
  switch<Id extends string, B, const Options extends Shape.NodeOptions = Nothing>(
    id: Id,
    build: Build<Inside<L, C, 'branches'>, B>,
    options?: Options & NodeCheck<Options, Shape.NodeOptions, Scope<L, C>, Id, Switched<Container.StepsOf<B>>>,
  ): Next<L, C, Id, Switched<Container.StepsOf<B>>, Options, Container.SwitchExtras<B>>

  /** Runs every branch at once, and ends with the last or by `endsWith`. Each is read as `steps.<id>.<branch id>`. */
  parallel<Id extends string, B, const Options extends Shape.ParallelOptions = Nothing>(
    id: Id,
    build: Build<Inside<L, C, 'branches'>, B>,
    options?: Options &
      NodeCheck<
        Options,
        Shape.ParallelOptions,
        Scope<L, C>,
        Id,
        Container.ParallelResult<Options, B>,
        Container.ParallelProblems<Options, B>
      >,
  ): Next<L, C, Id, Container.ParallelResult<Options, B>, Options, Container.ParallelExtras<B>>

  /** Runs the body for each element, which it reads as `item` and `index`. `steps.<id>.outputs` is in item order. */
  foreach<Id extends string, const Options extends Shape.ForeachOptions, B>(
    id: Id,
    options: Options & NodeCheck<Options, Shape.ForeachOptions, Scope<L, C>, Id, Container.ForeachResult<Options, B>>,
    build: Build<InsideForeach<Scope<L, C>, Id, ItemOf<Scope<L, C>, Options>>, B>,
  ): Next<L, C, Id, Container.ForeachResult<Options, B>, Options, Container.ForeachExtras<B>>

  /**
   * Repeats the body, which reads the round as `iter.index`. A node there reads itself and later nodes as they were in
   * the round before. `steps.<id>.output` is the last round's.
   */
  loop<Id extends string, const Options extends Shape.LoopOptions, B>(
    id: Id,
    options: Options &
      NodeCheck<
        Options,
        Shape.LoopOptions,
        Scope<L, C>,
        Id,
        Container.LoopResult<B>,
        Container.LoopProblems<Scope<L, C>, Id, Options, B>
      >,
    build: Build<InsideLoop<Scope<L, C>, L['default']>, B>,
  ): Next<L, C, Id, Container.LoopResult<B>, Options, Container.LoopExtras<Scope<L, C>, Id, Options, B>>
}

/** What a `build` function gets. Return the chain, and the container's result is typed. */
export interface MemberBuilder<
  L extends Level = Level<Record<string, unknown>, unknown, 'sequence', false>,
  C extends Chain = Chain<Record<string, unknown>, unknown, string, unknown, never>,
> extends NodeBuilder<L, C>,
    Container.Built<C> {
  /** The output of this sequence, item or round: a template. Default: the output of the last step that ran. */
  output<const Template extends Data>(
    template: Template &
      TemplateCheck<Scope<L, C>, Template> &
      Unless<L['layout'] extends 'branches' ? 'branches have no output of their own: put them in a sequence' : never>,
  ): Container.Built<Container.WithOutput<Scope<L, C>, C, Template>>
}

type TopScope<Input, Steps> = Scope<TopLevel<Input, unknown, unknown>, Chain<Steps>>

/**
 * A workflow being written. Each method adds to it and returns it. `Input` is the input as steps get it, and `Start` as
 * a start gives it, before defaults. `Steps` is what the nodes so far produce, `Needs` what their bodies ask of the
 * input, and `Last` the id of the step just added.
 */
export interface WorkflowBuilder<
  Input = unknown,
  Steps = Record<string, unknown>,
  Needs = unknown,
  Output = unknown,
  Start = Input,
  Last = string,
> extends Workflow<unknown extends Input ? Needs : Start, Output>,
    NodeBuilder<TopLevel<Input, Output, Start>, Chain<Steps, Needs, Last, never, never>> {
  /**
   * Runs after the compensations of a run that failed or timed out, and cannot change its status. It reads `run.error`,
   * `run.error_code`, `run.failed_step` and the top-level steps, so add it after them.
   */
  onFailure<B>(
    build: Build<InsideOnFailure<Input, Steps>, B>,
  ): WorkflowBuilder<Input, Steps, Needs & Container.NeedsOf<B>, Output, Start, Last>

  /** The run's output: a template that is rendered at the end. A reference into a skipped or failed step is `null`. */
  output<const Template extends Data>(
    template: Template & TemplateCheck<TopScope<Input, Steps>, Template>,
  ): WorkflowBuilder<Input, Steps, Needs, Rendered<TopScope<Input, Steps>, Template>, Start>
}

/**
 * Begins a workflow. Its input's type is the type argument, or comes from `inputSchema`, or from the steps that take it.
 *
 * ```ts
 * const greet = workflow<{ name: string }>({ id: 'greet' })
 *   .step('compose', (ctx, input) => ({ text: `Hello, ${input.name}` }))
 *   .output('${steps.compose.output.text}')
 * ```
 */
export function workflow<Input = unknown, Start = Input>(
  options: Shape.WorkflowOptions<Input, Start>,
): WorkflowBuilder<Input, Nothing, unknown, unknown, Start> {
  return new Draft(options) as unknown as WorkflowBuilder<Input, Nothing, unknown, unknown, Start>
}
