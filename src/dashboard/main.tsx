import { render } from 'preact'
import { useMemo } from 'preact/hooks'
import { type Route, route } from './navigation.ts'
import { Empty } from './parts/notices.tsx'
import { SECTIONS } from './sections.tsx'
import { ClientContext, connect, session } from './session.ts'
import { Shell } from './shell.tsx'
import { SignIn } from './sign-in.tsx'
import { useStore } from './store.ts'

function Page(current: Route) {
  const section = Object.hasOwn(SECTIONS, current.section) ? SECTIONS[current.section] : undefined
  if (!section) return <Empty title="There is no such page">Choose one from the bar above.</Empty>
  return current.id && section.item ? <section.item {...current} id={current.id} /> : <section.page {...current} />
}

function App() {
  const { key, refusal } = useStore(session)
  const address = useStore(route)
  const current = { ...address, section: address.section || (Object.keys(SECTIONS)[0] ?? '') }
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
