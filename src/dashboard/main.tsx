import { render } from 'preact'
import { useMemo } from 'preact/hooks'
import { DefinitionList } from './definitions/list.tsx'
import { DefinitionPage } from './definitions/page.tsx'
import { Endpoints } from './endpoints.tsx'
import { type Route, route } from './navigation.ts'
import { Empty } from './parts/notices.tsx'
import { RunPage } from './run/page.tsx'
import { RunList } from './runs/list.tsx'
import { Schedules } from './schedules.tsx'
import { ClientContext, connect, session } from './session.ts'
import { Shell } from './shell.tsx'
import { SignIn } from './sign-in.tsx'
import { useStore } from './store.ts'

function Page({ section, id, query }: Route) {
  if (section === 'runs') return id ? <RunPage runId={id} /> : <RunList query={query} />
  if (section === 'definitions') return id ? <DefinitionPage id={id} query={query} /> : <DefinitionList />
  if (section === 'schedules') return <Schedules />
  if (section === 'endpoints') return <Endpoints />
  return <Empty title="There is no such page">Choose one from the bar above.</Empty>
}

function App() {
  const { key, refusal } = useStore(session)
  const current = useStore(route)
  const { project } = current.query
  const client = useMemo(() => (key ? connect(key, project) : undefined), [key, project])
  if (!client) return <SignIn refusal={refusal} />
  return (
    <ClientContext.Provider value={client}>
      <Shell route={current}>
        <Page key={JSON.stringify([key, project, current.id])} {...current} />
      </Shell>
    </ClientContext.Provider>
  )
}

render(<App />, document.getElementById('app') ?? document.body)
