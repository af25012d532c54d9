import type { ComponentChildren } from 'preact'
import type { Me } from '../wire/operations.ts'
import type { RouteName } from '../wire/routes.ts'
import { AlertList } from './alerts/list.tsx'
import { AlertPage } from './alerts/page.tsx'
import { DefinitionList } from './definitions/list.tsx'
import { DefinitionPage } from './definitions/page.tsx'
import { ParkedEvents } from './events.tsx'
import { HookPage, Hooks } from './hooks.tsx'
import { Keys } from './keys.tsx'
import type { Route } from './navigation.ts'
import { OverviewPage } from './overview/page.tsx'
import { RunPage } from './run/page.tsx'
import { RunList } from './runs/list.tsx'
import { Schedules } from './schedules.tsx'
import { Workers } from './workers.tsx'

export interface Section {
  label: string
  /** The route that its page reads. A key that may not call it is not offered the section. */
  needs: RouteName
  page(route: Route): ComponentChildren
  /** The page at `#/<section>/<id>`. */
  item?(route: Route & { id: string }): ComponentChildren
}

/** By their name in an address, in the order of the bar. The dashboard opens on the first that the key may see. */
export const SECTIONS: Record<string, Section> = {
  overview: { label: 'Overview', needs: 'getOverview', page: OverviewPage },
  runs: { label: 'Runs', needs: 'listRuns', page: RunList, item: ({ id }) => <RunPage runId={id} /> },
  definitions: { label: 'Definitions', needs: 'listDefinitions', page: DefinitionList, item: DefinitionPage },
  schedules: { label: 'Schedules', needs: 'listSchedules', page: Schedules },
  workers: { label: 'Workers', needs: 'listWorkers', page: Workers },
  events: { label: 'Events', needs: 'listParkedEvents', page: ParkedEvents },
  hooks: { label: 'Hooks', needs: 'listHooks', page: Hooks, item: HookPage },
  alerts: { label: 'Alerts', needs: 'listAlerts', page: AlertList, item: AlertPage },
  keys: { label: 'Keys', needs: 'listKeys', page: Keys },
}

export const sectionsFor = ({ operations }: Me): [name: string, section: Section][] =>
  Object.entries(SECTIONS).filter(([, { needs }]) => operations.includes(needs))
