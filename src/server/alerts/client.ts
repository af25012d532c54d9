/**
 * An Alerts object has the alerts of one project, and the messages that they owe. It subscribes to the objects where
 * incidents arise, each of which has an `AlertFeed`, so that in a project with no alerts nobody stores or sends any.
 */
import type { Alert, AlertDelivery, AlertRequest, AlertType, Incident } from '../../wire/alerts.ts'
import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'

export type TypedIncident = Incident & { type: AlertType }

export interface Subscription {
  /** Rises with each change, so that a late message cannot undo a newer one. */
  version: number
  /** What any of the alerts is on. */
  on: AlertType[]
  /** When the project came to have alerts. */
  since: number
}

export interface FeedState {
  id: string
  /** Rises when an erasure changes what the feed may have sent already. */
  erasures: number
}

export interface Report {
  feed: FeedState
  /** A serial that has been reported before is passed over. */
  entries: [serial: number, incidents: TypedIncident[]][]
}

export interface PutAlert extends Omit<AlertRequest, 'project'> {
  name: string
  /** Where the request came to, which links lead back to unless `STEPWARD_PUBLIC_URL` is set. */
  origin: string
}

export interface AlertsCalls {
  /** Once this is answered, whatever happens is heard of. */
  put(request: PutAlert): Promise<Alert>
  list(): Alert[]
  get(request: { name: string }): Alert
  deliveries(request: { name: string; status?: AlertDelivery['status'] }): AlertDelivery[]
  test(request: { name: string }): Promise<AlertDelivery>
  remove(request: { name: string }): Promise<void>

  subscription(): Subscription
  /** False if an erasure has overtaken it, and then none of it is taken. */
  report(report: Report): boolean
  /** Leaves only ids of the run, here and in any report that is still on its way. */
  eraseRun(request: { runId: string; feed: FeedState }): void
  /** For the sweep. Answers whether it must look again. */
  repair(): Promise<boolean>
}

export const alertsOf = (platform: Platform, project: string): Stub<AlertsCalls> => stub(platform, 'Alerts', project)
