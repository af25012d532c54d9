import type { StepBody } from '../context.ts'
import { Blueprint, type Workflow } from './blueprint.ts'
import type {
  Asks,
  Checked,
  ChildInput,
  ChildOutput,
  Ended,
  Fed,
  Given,
  MissingOnMax,
  Nothing,
  Option,
  Produced,
  Repeated,
  Scope,
  Undoing,
  Unless,
} from './checks.ts'
import type { Data } from './guards.ts'
import type { BodyOutput, MemberBuilder, NeedsOf, OutputsOf, StepsOf } from './members.ts'
import type {
  ChildOptions,
  CompensateOptions,
  ForeachOptions,
  LoopOptions,
  NodeOptions,
  SleepOptions,
  SleepUntilOptions,
  WaitForOptions,
  WorkflowOptions,
  WorkOptions,
} from './options.ts'
import type { At, BadPaths, GuardPaths, Rendered, Stored, TemplatePaths } from './references.ts'

/** The options of a top-level node that will be known as `Id`, with the fields of `Step`. */
type NodeChecked<Options, Shape, Input, Steps, Id extends string, Step> = Checked<
  Options,
  Shape,
  Scope<Input, Steps>,
  Scope<Input, Steps & Record<Id, Step>>
>

type AddWork<Input, Steps, Needs, Output, Start> = <
  Id extends string,
  const Options extends WorkOptions & NodeOptions = Nothing,
  Takes = Given<Scope<Input, Steps>, Options, Input>,
  Returns = unknown,
>(
  id: Fed<Id, Scope<Input, Steps>, Options, Input, Takes>,
  body: StepBody<Takes, Returns>,
  options?: NodeChecked<Options, WorkOptions & NodeOptions, Input, Steps, Id, Produced<Stored<Returns>>>,
) => WorkflowBuilder<
  Input,
  Steps & Record<Id, Produced<Stored<Returns>>>,
  Needs & Asks<Options, Takes>,
  Output,
  Start,
  Id
>

type AddPause<Shape, Input, Steps, Needs, Output, Start> = <Id extends string, const Options extends Shape>(
  id: Id,
  options: NodeChecked<Options, Shape, Input, Steps, Id, Ended>,
) => WorkflowBuilder<Input, Steps & Record<Id, Ended>, Needs, Output, Start>

type Received = Produced<unknown> & { event: string }
type Joined<Built> = Produced<OutputsOf<Built>> & StepsOf<Built>
type Mapped<Built> = Repeated<BodyOutput<Built>, BodyOutput<Built>[]>
type Looped<Built> = Repeated<BodyOutput<Built>, BodyOutput<Built>> & { exhausted: boolean }
type ItemOf<Roots, Options> = At<Roots, Option<Options, 'over'>> extends readonly (infer Item)[] | null ? Item : unknown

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
  Last extends string = string,
> extends Workflow<unknown extends Input ? Needs : Start, Output> {
  /** A task that a worker runs. What `body` returns is `steps.<id>.output`. */
  step: AddWork<Input, Steps, Needs, Output, Start>

  /** A task that calls models, shown apart in traces and the dashboard. */
  agent: AddWork<Input, Steps, Needs, Output, Start>

  /**
   * Undoes the step, agent or subworkflow just added. If that succeeded and the run then fails, times out or is
   * cancelled, compensations run newest first before the run ends.
   */
  compensate<
    const Options extends CompensateOptions = Nothing,
    Takes = Given<Undoing<Scope<Input, Steps>, Last, Options>, Options, Input>,
  >(
    id: Fed<string, Undoing<Scope<Input, Steps>, Last, Options>, Options, Input, Takes>,
    body: StepBody<Takes>,
    options?: Checked<Options, CompensateOptions, Scope<Input, Steps>>,
  ): WorkflowBuilder<Input, Steps, Needs & Asks<Options, Takes>, Output, Start>

  /** Waits for a duration. Nothing is awake meanwhile. */
  sleep: AddPause<SleepOptions, Input, Steps, Needs, Output, Start>

  /** Waits for an instant. Nothing is awake meanwhile. */
  sleepUntil: AddPause<SleepUntilOptions, Input, Steps, Needs, Output, Start>

  /** Waits for an event or a signal. Its payload is `steps.<id>.output`. */
  waitFor<Id extends string, const Options extends WaitForOptions>(
    id: Id,
    options: NodeChecked<Options, WaitForOptions, Input, Steps, Id, Received>,
  ): WorkflowBuilder<Input, Steps & Record<Id, Received>, Needs, Output, Start>

  /** Runs every branch at once, and ends with the last. Each is read as `steps.<id>.<branch id>.output`. */
  parallel<Id extends string, Built, const Options extends NodeOptions = Nothing>(
    id: Id,
    build: (branches: MemberBuilder<Scope<Input, Steps>, Input>) => Built,
    options?: NodeChecked<Options, NodeOptions, Input, Steps, Id, Joined<Built>>,
  ): WorkflowBuilder<Input, Steps & Record<Id, Joined<Built>>, Needs & NeedsOf<Built>, Output, Start>

  /** Runs the body for each element, which it reads as `item` and `index`. `steps.<id>.outputs` is in item order. */
  foreach<Id extends string, const Options extends ForeachOptions, Built>(
    id: Id,
    options: NodeChecked<Options, ForeachOptions, Input, Steps, Id, Mapped<Built>>,
    build: (
      body: MemberBuilder<
        Scope<Input, Steps> & { item: ItemOf<Scope<Input, Steps>, Options>; index: number },
        ItemOf<Scope<Input, Steps>, Options>
      >,
    ) => Built,
  ): WorkflowBuilder<Input, Steps & Record<Id, Mapped<Built>>, Needs, Output, Start>

  /** Repeats the body, which reads the round as `iter.index`. `steps.<id>.output` is the last round's. */
  loop<Id extends string, const Options extends LoopOptions, Built>(
    id: Id,
    options: NodeChecked<Options, LoopOptions, Input, Steps, Id, Looped<Built>> &
      NoInfer<
        Unless<
          | MissingOnMax<Options>
          | BadPaths<
              Scope<Input, Steps & StepsOf<Built>> & { iter: { index: number } },
              GuardPaths<Option<Options, 'until'>>
            >
        >
      >,
    build: (body: MemberBuilder<Scope<Input, Steps> & { iter: { index: number } }, Input>) => Built,
  ): WorkflowBuilder<Input, Steps & Record<Id, Looped<Built>>, Needs & NeedsOf<Built>, Output, Start>

  /** Runs another workflow as a child, with a journal of its own. Its output is `steps.<id>.output`. */
  subworkflow<Id extends string, const Options extends ChildOptions & NodeOptions>(
    id: Fed<Id, Scope<Input, Steps>, Options, Input, ChildInput<Options>>,
    options: NodeChecked<Options, ChildOptions & NodeOptions, Input, Steps, Id, Produced<ChildOutput<Options>>>,
  ): WorkflowBuilder<
    Input,
    Steps & Record<Id, Produced<ChildOutput<Options>>>,
    Needs & Asks<Options, ChildInput<Options>>,
    Output,
    Start,
    Id
  >

  /** The run's output: a template that is rendered at the end. A reference into a skipped or failed step is `null`. */
  output<const Template extends Data>(
    template: Template & NoInfer<Unless<BadPaths<Scope<Input, Steps>, TemplatePaths<Template>>>>,
  ): WorkflowBuilder<Input, Steps, Needs, Rendered<Scope<Input, Steps>, Template>, Start>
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
  options: WorkflowOptions<Input, Start>,
): WorkflowBuilder<Input, Nothing, unknown, unknown, Start> {
  return new Blueprint(options) as unknown as WorkflowBuilder<Input, Nothing, unknown, unknown, Start>
}
