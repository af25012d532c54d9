import { render } from 'preact'
import { useLayoutEffect, useMemo } from 'preact/hooks'
import { DEFAULT_PROJECT } from '../wire/keys.ts'
import type { Me } from '../wire/operations.ts'
import { askOtherTabs, session } from './key-store.ts'
import { useLoad } from './load.ts'
import { href, type Route, replaceAddress, route } from './navigation.ts'
import { checkOrigin } from './origin.ts'
import { Await, Empty } from './parts/notices.tsx'
import { SECTIONS, sectionsFor } from './sections.tsx'
import { connect, SignedIn, useCan, useMe } from './session.ts'
import { Shell } from './shell.tsx'
import { SignIn } from './sign-in.tsx'
import { useStore } from './store.ts'

function Page(current: Route) {
  const { project, scopes, definitions, pools } = useMe()
  const can = useCan()
  const section = Object.hasOwn(SECTIONS, current.section) ? SECTIONS[current.section] : undefined
  if (project && project !== current.query.project) {
    return (
      <Empty title="This link is for another project">
        It leads to <b>{current.query.project}</b>, and your key is for{' '}
        <a href={href('', undefined, { project })}>{project}</a>. Sign out to use another key.
      </Empty>
    )
  }
  if (current.section && !section) return <Empty title="There is no such page">Choose one from the bar above.</Empty>
  if (!section || !can(section.needs)) {
    return (
      <Empty title="Your key may not see this page">
        It has {scopes.join(', ')}
        {(definitions || pools) && ', for only a part of the project'}. Sign out to use another key.
      </Empty>
    )
  }
  return current.id && section.item ? <section.item {...current} id={current.id} /> : <section.page {...current} />
}

function Dashboard({ secret, me }: { secret: string; me: Me }) {
  const current = useStore(route)
  const { id, query } = current
  const section = current.section || (sectionsFor(me)[0]?.[0] ?? '')
  const project = query.project ?? me.project ?? DEFAULT_PROJECT
  const isComplete = section === current.section && project === query.project
  // An address that is copied must lead to the same page under any other key.
  useLayoutEffect(() => {
    if (!isComplete) replaceAddress(current, href(section, id, { ...query, project }))
  })
  const signedIn = useMemo(() => ({ client: connect(secret, project), me }), [secret, project, me])
  if (!isComplete) return null
  return (
    <SignedIn.Provider value={signedIn}>
      <Shell route={current}>
        <Page {...current} />
      </Shell>
    </SignedIn.Provider>
  )
}

function CheckedKey({ secret }: { secret: string }) {
  const loaded = useLoad('me', (signal) => connect(secret).me({ signal }))
  if (loaded.data) return <Dashboard secret={secret} me={loaded.data} />
  return (
    <main>
      <Await loaded={loaded}>{() => null}</Await>
    </main>
  )
}

function App() {
  const { key, refusal, isAskingTabs } = useStore(session)
  if (key) return <CheckedKey key={key} secret={key} />
  return isAskingTabs ? null : <SignIn refusal={refusal} />
}

askOtherTabs(route.value.query.project)
void checkOrigin()
render(<App />, document.getElementById('app') ?? document.body)
