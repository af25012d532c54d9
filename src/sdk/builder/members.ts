import type { StepBody } from '../context.ts'
import type {
  Asks,
  Checked,
  ChildInput,
  ChildOutput,
  Fed,
  Given,
  Nothing,
  Produced,
  Undoing,
  WithStep,
} from './checks.ts'
import type { ChildOptions, CompensateOptions, MemberOptions, WorkOptions } from './options.ts'
import type { Stored } from './references.ts'

/** A loop's body may read its own previous round. */
type Visible<Roots, Id extends string> = Roots extends { iter: object } ? WithStep<Roots, Id, Produced<unknown>> : Roots

type AfterMember<Roots, Outputs, Id extends string, Options> = Undoing<
  WithStep<Roots, Id, Produced<Outputs[Id & keyof Outputs]>>,
  Id,
  Options
>

type AddWork<Roots, Default, Outputs, Needs> = <
  Id extends string,
  const Options extends WorkOptions & MemberOptions = Nothing,
  Takes = Given<Visible<Roots, Id>, Options, Default>,
  Returns = unknown,
>(
  id: Fed<Id, Visible<Roots, Id>, Options, Default, Takes>,
  body: StepBody<Takes, Returns>,
  options?: Checked<Options, WorkOptions & MemberOptions, Visible<Roots, Id>>,
) => MemberBuilder<Roots, Default, Outputs & Record<Id, Stored<Returns>>, Needs & Asks<Options, Takes>, Id>

/** What the `build` function of a `parallel`, `foreach` or `loop` gets. Return the chain, and its outputs are typed. */
export interface MemberBuilder<Roots, Default, Outputs = Nothing, Needs = unknown, Last extends string = never> {
  /** A task that a worker runs. */
  step: AddWork<Roots, Default, Outputs, Needs>

  /** A task that calls models, shown apart in traces and the dashboard. */
  agent: AddWork<Roots, Default, Outputs, Needs>

  /** A child run, which is how a branch or a body gets several steps. */
  subworkflow<Id extends string, const Options extends ChildOptions & MemberOptions>(
    id: Fed<Id, Visible<Roots, Id>, Options, Default, ChildInput<Options>>,
    options: Checked<Options, ChildOptions & MemberOptions, Visible<Roots, Id>>,
  ): MemberBuilder<
    Roots,
    Default,
    Outputs & Record<Id, ChildOutput<Options>>,
    Needs & Asks<Options, ChildInput<Options>>,
    Id
  >

  /** Undoes the member just added, once for each time it succeeded, if the run does not succeed. */
  compensate<
    const Options extends CompensateOptions = Nothing,
    Takes = Given<AfterMember<Roots, Outputs, Last, Options>, Options, Default>,
  >(
    id: Fed<string, AfterMember<Roots, Outputs, Last, Options>, Options, Default, Takes>,
    body: StepBody<Takes>,
    options?: Checked<Options, CompensateOptions, AfterMember<Roots, Outputs, Last, Options>>,
  ): MemberBuilder<Roots, Default, Outputs, Needs & Asks<Options, Takes>>

  /** For the compiler only. */
  readonly '~members': { outputs: Outputs; needs: Needs }
}

/** The outputs by member id. They are unknown if `build` did not return its chain. */
export type OutputsOf<Built> = Built extends { '~members': { outputs: infer Outputs } }
  ? Outputs
  : Record<string, unknown>

export type NeedsOf<Built> = Built extends { '~members': { needs: infer Needs } } ? Needs : unknown

export type StepsOf<Built> = { [Id in keyof OutputsOf<Built>]: Produced<OutputsOf<Built>[Id]> }

export type BodyOutput<Built> = OutputsOf<Built>[keyof OutputsOf<Built>]
