/** What a run token is shown. Each view lists what it keeps, so a field that is added to an answer stays hidden. */
import { redactText } from '../../common/redact-text.ts'
import type { RunClaims } from '../../wire/run-token.ts'
import type { JournalEvent, JournalPage, Run, RunDetail, RunProgress, RunProgressDetail } from '../../wire/runs.ts'
import type { Route } from '../http/route.ts'

function pick<Whole extends object, Key extends keyof Whole>(whole: Whole, ...keys: Key[]): Pick<Whole, Key> {
  return Object.fromEntries(keys.filter((key) => key in whole).map((key) => [key, whole[key]])) as Pick<Whole, Key>
}

function progressOfRun(run: Run, { allow }: RunClaims): RunProgress {
  const { waiting_on, output, error } = run
  return {
    ...pick(run, 'run_id', 'status', 'created_at', 'updated_at', 'ended_at', 'paused', 'error_code'),
    ...(allow.includes('progress') && {
      waiting_on: waiting_on && pick(waiting_on, 'reason', 'step_key', 'until', 'event'),
    }),
    ...(allow.includes('result') && { output, error: error && redactText(error) }),
  }
}

function progressOfDetail(detail: RunDetail, token: RunClaims): RunProgressDetail {
  return {
    run: progressOfRun(detail.run, token),
    attempts: detail.attempts.map((made) => pick(made, 'step_key', 'attempt', 'status', 'started_at', 'ended_at')),
    waits: detail.waits.map((wait) => pick(wait, 'step_key', 'event', 'expires_at')),
    steps: detail.steps.map((step) =>
      pick(step, 'id', 'step_key', 'status', 'started_at', 'ended_at', 'members', 'branch', 'stopped', 'exhausted'),
    ),
    ...pick(detail, 'seq', 'last_stream_id', 'page'),
  }
}

export function progressOfEntry({ payload, ...entry }: JournalEvent): JournalEvent {
  const shown = pick(payload, 'step_key', 'attempt', 'status', 'reason', 'event', 'until', 'retrying', 'error_code')
  return { ...pick(entry, 'run_id', 'seq', 'kind', 'at'), payload: shown }
}

const VIEWS: Partial<Record<Route['answer'], (answer: never, token: RunClaims) => unknown>> = {
  Run: progressOfRun,
  RunDetail: progressOfDetail,
  JournalPage: ({ events, has_more }: JournalPage) => ({ events: events.map(progressOfEntry), has_more }),
  StreamPage: (page) => page,
  EventReceipt: (receipt) => receipt,
}

export function shownToToken(route: Route, answer: unknown, token: RunClaims): unknown {
  return VIEWS[route.answer]?.(answer as never, token) ?? {}
}
