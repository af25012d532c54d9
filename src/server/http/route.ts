import type { ErrorBody } from '../../common/errors.ts'
import type { Flaw } from '../../common/parse-json.ts'
import type { ApiKey, KeyScope } from '../../wire/operations.ts'
import type { AnswerOf, BodyOf, ParamsOf, QueryOf, RouteName, RouteRow, RowOf } from '../../wire/routes.ts'
import type { GrantKind, RunClaims } from '../../wire/run-token.ts'
import type { Caller } from '../platform/caller.ts'
import type { Platform } from '../platform/ports.ts'

/** A key with any one of these scopes, the deployment's admin key alone, or anyone. */
export type Access = readonly KeyScope[] | 'deployment' | 'open'

/**
 * What a route does with a definition, run, pool or key beyond the limits of the caller's key: it `hides` it, as if it did
 * not exist, or `refuses` it with a 403. `unaffected` is for a route that reaches none of them.
 */
export type LimitHandling = 'hides' | 'refuses' | 'unaffected'

/** A request that has passed the checks its route declares. */
export interface Call<Params = unknown, Query = unknown, Body = unknown> {
  request: Request
  platform: Platform
  caller: Caller
  /** Missing for the deployment's admin key, and on an open route. */
  key?: ApiKey
  /** Set if the request came with a run token in place of a key. */
  token?: RunClaims
  /** The one named in the request, else the key's own, else `default`. */
  project: string
  params: Params
  query: Query
  body: Body
  /** Empty unless the route `takesFlaws`. */
  flaws: Flaw[]
  /** For the handler to add to. */
  answerHeaders: Record<string, string>
  /** For a request that has waited: refuses if its key or token has been revoked or has expired meanwhile. */
  authorizeAgain(): Promise<unknown>
}

/** The router takes its checks from this, and the OpenAPI document its description. */
interface HandlerOf<Params, Query, Body, Answer> {
  summary: string
  access: Access
  /** A scope that the key needs as well. */
  alsoNeeds?: KeyScope
  /** A route that does not say is closed to keys that are limited to definitions or pools. */
  limits?: LimitHandling
  /** A run token that allows any of these may call it too, from any origin. */
  tokens?: readonly GrantKind[]
  /** How many levels of the body wrap a user's value; the default is 1. */
  envelope?: number
  /** The handler deals with numbers that would change and values nested too deeply. Otherwise they are a 400. */
  takesFlaws?: boolean
  /** Runs before the 413 for a body that is too large to read. */
  onOversize?(call: Pick<Call<Params>, 'caller' | 'params'>, refusal: ErrorBody): Promise<unknown>
  handle(call: Call<Params, Query, Body>): Answer | Promise<Answer>
}

/** The items of a batch reach the handler unchecked. */
type CheckedBody<Name extends RouteName> =
  RowOf<Name> extends { batch: infer List extends keyof BodyOf<Name> }
    ? Omit<BodyOf<Name>, List> & Record<List, unknown[]>
    : BodyOf<Name>

/** Only a stream, a text, or a route outside the API such as a webhook's, may answer with something other than JSON. */
type OtherAnswer<Name extends RouteName> =
  RowOf<Name> extends { streams: true } | { text: true } | { root: string } ? Response : never

/** `project` has been taken out of the query and the body. */
export type Handler<Name extends RouteName> = HandlerOf<
  ParamsOf<Name>,
  Omit<QueryOf<Name>, 'project'>,
  Omit<CheckedBody<Name>, 'project'>,
  AnswerOf<Name> | OtherAnswer<Name>
>

export type Handlers = { [Name in RouteName]: Handler<Name> }

/** A row of the route table with its handler. */
export interface Route extends RouteRow, HandlerOf<unknown, unknown, unknown, unknown> {
  name: RouteName
}
