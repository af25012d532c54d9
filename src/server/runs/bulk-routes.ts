import { type ErrorBody, isRefusal, Refusal } from '../../common/errors.ts'
import { isObject } from '../../common/json.ts'
import { refusalOfFlaw } from '../../common/parse-json.ts'
import { redactText } from '../../common/redact-text.ts'
import { timestamp } from '../../common/time.ts'
import type { RunsQuery } from '../../wire/generated.ts'
import type { BulkReply, BulkRequest, RetryPreview, Run, RunFilter, RunList } from '../../wire/runs.ts'
import { listRuns, pageEndingAt } from '../catalog/lists.ts'
import { publishEvent } from '../events/publish.ts'
import { errorBodyOf } from '../http/answers.ts'
import { chooseProject } from '../http/auth.ts'
import { allowedStart, checkedEvent, checkedFilter } from '../http/inputs.ts'
import { flawsByItem } from '../http/items.ts'
import type { Call, Handlers } from '../http/route.ts'
import { checkShape } from '../http/shape.ts'
import { relayOf } from '../outbound/relay.ts'
import { callsLeft, isOutOfCalls } from '../platform/call-limit.ts'
import type { Caller, InProject } from '../platform/caller.ts'
import { mapInParallel } from '../platform/parallel.ts'
import { redactErrors } from '../redaction.ts'
import { cancelRun } from './controls.ts'
import { migrateRun } from './migrations.ts'
import { withoutLargeValues } from './reads.ts'
import { NO_FAILED_ITEMS, previewRetry, retryRun } from './retries.ts'
import { startRun } from './starts.ts'

const KEYS_PREVIEWED_EACH = 50
const SPARE_CALLS = 100

const brief = (run: Run): Run => withoutLargeValues(redactErrors(run))

/** Answers each item of the body's `list` by itself, with what the route for one would have answered. */
function answerEach<Answer>(
  { platform, flaws }: Call,
  [list, items]: [string, unknown[]],
  work: (item: unknown) => Promise<Answer>,
  laneOf?: (item: unknown, index: number) => unknown,
): Promise<(Answer | ErrorBody)[]> {
  const flawed = flawsByItem(flaws, list)
  const answer = async (item: unknown, index: number): Promise<Answer | ErrorBody> => {
    const [flaw] = flawed.get(index) ?? []
    try {
      if (isOutOfCalls(platform))
        throw new Refusal('unavailable', 'The request could not get this far; send this item again.')
      return flaw ? refusalOfFlaw(flaw).body : await work(item)
    } catch (error) {
      return errorBodyOf(platform, error)
    }
  }
  return mapInParallel(items, answer, laneOf)
}

function laneOfEvent(event: unknown): string {
  const part = (value: unknown): string => (typeof value === 'object' ? '' : String(value))
  return isObject(event) ? `${part(event.event)}/${part(event.key)}` : ''
}

/**
 * Going from the oldest, the pages would come to the retries that they started, and retry those that failed for ever. So
 * their cursor holds the time of the first page, and runs that began since are left out.
 */
async function listAsOfFirstPage(caller: Caller, request: InProject<RunsQuery>): Promise<RunList & { suffix: string }> {
  if (request.order !== 'oldest') return { ...(await listRuns(caller, request)), suffix: '' }
  const [, cursor = request.cursor, first] = /^(.+)-(\d{1,14})$/.exec(request.cursor ?? '') ?? []
  const firstAt = first ? Number(first) : caller.platform.now()
  const before = Math.min(firstAt + 1, request.created_before ? Date.parse(request.created_before) : Infinity)
  const { runs, page } = await listRuns(caller, { ...request, cursor, created_before: timestamp(before) })
  const isOwnRetry = (run: Run) => first && run.retry_of && Date.parse(run.created_at) === firstAt
  return { runs: runs.filter((run) => !isOwnRetry(run)), page, suffix: `-${firstAt}` }
}

/** Acts on one page of the runs that the filter lists. `act` answers nothing for a run that it passes over. */
async function actOnPage(
  { platform, caller, project }: Call,
  { limit, cursor, ...filter }: RunFilter & Pick<BulkRequest, 'limit' | 'cursor'>,
  defaults: Pick<BulkRequest, 'status'>,
  act: (run: Run) => Promise<Run | RetryPreview | undefined>,
): Promise<BulkReply> {
  if (!Object.entries(filter).some(([name, value]) => name !== 'order' && value !== undefined && value !== false)) {
    const choices = 'status, definition_id, root_run_id, tags, a time or a correlation field'
    throw new Refusal('bad_request', `Acting on many runs needs at least one filter, such as ${choices}.`)
  }
  const listed = await listAsOfFirstPage(caller, checkedFilter({ ...defaults, ...filter, limit, cursor }, project))
  let lastBegun: Run | undefined
  const tried = await mapInParallel(listed.runs, async (run) => {
    if (lastBegun && isOutOfCalls(platform)) return []
    lastBegun = run
    const { run_id } = run
    return act(run).then(
      (done) => (done && 'status' in done ? brief(done) : { ...done, run_id }),
      (fault: unknown) => {
        const { error, message } = errorBodyOf(platform, fault)
        return { run_id, error, message: redactText(message) }
      },
    )
  })
  const outcomes = tried.flat()
  const previews = outcomes.filter((outcome): outcome is RetryPreview & { run_id: string } => 'keeps' in outcome)
  const page = lastBegun && outcomes.length < listed.runs.length ? pageEndingAt(lastBegun) : listed.page
  return {
    runs: outcomes.filter((outcome) => 'status' in outcome),
    previews: previews.length > 0 ? previews : undefined,
    refused: outcomes.filter((outcome) => 'message' in outcome),
    page: { ...page, next_cursor: page.next_cursor && page.next_cursor + listed.suffix },
  }
}

export const bulkHandlers = {
  startRuns: {
    summary: 'Start many runs; each is answered by itself',
    access: ['execute'],
    limits: 'refuses',
    envelope: 3,
    takesFlaws: true,
    handle: async (call) => ({
      runs: await answerEach(call, ['runs', call.body.runs], async (item) => {
        const start = checkShape('StartRequest', item)
        const project = chooseProject(call.caller.project, [start.project], call.project)
        return brief(await startRun(call.caller, allowedStart(call.caller, start, project)))
      }),
    }),
  },
  publishEvents: {
    summary: 'Send many events; those with the same name and key arrive in order',
    access: ['execute'],
    envelope: 3,
    takesFlaws: true,
    async handle(call) {
      const { platform, body } = call
      const begun = new Set<string>()
      const relayName = `events/${platform.randomHex(8)}`
      const publish = (item: unknown) => {
        const event = checkShape('EventRequest', item)
        const project = chooseProject(call.caller.project, [event.project], call.project)
        const request = checkedEvent(event, project)
        const isInSeries = begun.has(laneOfEvent(item))
        begun.add(laneOfEvent(item))
        // Through a Relay each event is one call, and that many are kept in hand.
        return isInSeries && callsLeft(platform) < body.events.length + SPARE_CALLS
          ? relayOf(platform, relayName, 0).publish(request)
          : publishEvent(call.caller, request)
      }
      return { events: await answerEach(call, ['events', call.body.events], publish, laneOfEvent) }
    },
  },
  cancelRuns: {
    summary: 'Cancel one page of the runs that a filter lists; repeat with the cursor',
    access: ['execute'],
    alsoNeeds: 'read',
    limits: 'hides',
    handle(call) {
      const { compensate, ...filter } = call.body
      return actOnPage(call, filter, { status: 'running' }, ({ run_id }) =>
        cancelRun(call.caller, run_id, { compensate }),
      )
    },
  },
  migrateRuns: {
    summary: "Migrate one page of a definition's live runs; repeat with the cursor",
    access: ['execute'],
    alsoNeeds: 'read',
    limits: 'hides',
    handle(call) {
      const { version, rename, dry_run, from_version, ...filter } = call.body
      return actOnPage(call, { ...filter, version: from_version }, { status: 'running' }, async (run) =>
        run.definition_version === version
          ? undefined
          : migrateRun(call.caller, run.run_id, { version, rename, dry_run }),
      )
    },
  },
  retryRuns: {
    summary: 'Retry one page of the runs that a filter lists; repeat with the cursor',
    access: ['execute'],
    alsoNeeds: 'read',
    limits: 'hides',
    handle(call) {
      const { version, force, keep_events, max_cost_usd, failed_items, dry_run, from_version, ...others } = call.body
      const filter = { ...others, version: from_version }
      const options = { version, force, keep_events, max_cost_usd, failed_items }
      const retry = ({ run_id }: Run): Promise<Run | RetryPreview> =>
        dry_run
          ? previewRetry(call.caller, run_id, options, KEYS_PREVIEWED_EACH)
          : retryRun(call.caller, run_id, options)
      if (!failed_items) return actOnPage(call, filter, { status: 'failed' }, retry)
      // Most runs that succeeded have no failed item, which is no reason to list them as refused.
      return actOnPage(call, filter, {}, async (run) => {
        if (run.parent_run_id || !(filter.status || run.status === 'failed' || run.status === 'succeeded'))
          return undefined
        return retry(run).catch((error: unknown) => {
          if (isRefusal(error, 'conflict') && Reflect.get(error.body, 'reason') === NO_FAILED_ITEMS) return undefined
          throw error
        })
      })
    },
  },
} satisfies Partial<Handlers>
