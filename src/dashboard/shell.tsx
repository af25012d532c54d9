import type { ComponentChildren } from 'preact'
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks'
import { messageOf } from '../sdk/errors.ts'
import { go, href, type Route } from './navigation.ts'
import { Icon, Logo } from './parts/icon.tsx'
import { Problem, Toast } from './parts/notices.tsx'
import { SECTIONS } from './sections.tsx'
import { reachable, signOut } from './session.ts'
import { useStore } from './store.ts'

const THEME_ITEM = 'stepward.theme'
const PROJECTS_ITEM = 'stepward.projects'
const PROJECTS_KEPT = 12

document.documentElement.dataset.theme = localStorage.getItem(THEME_ITEM) ?? ''

/** Switching back to the system's theme follows the system again. */
function switchTheme(): void {
  const { dataset } = document.documentElement
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light'
  const next = (dataset.theme || system) === 'dark' ? 'light' : 'dark'
  dataset.theme = next === system ? '' : next
  localStorage.setItem(THEME_ITEM, dataset.theme)
}

/** Projects come into being by being named, so there is no list of them; this offers the ones visited before. */
function ProjectSwitcher({ section, query: { project } }: Route) {
  const visited = localStorage.getItem(PROJECTS_ITEM)?.split('/') ?? []
  function choose(name: string): void {
    if (name === (project ?? '')) return
    const recent = [...new Set([name, ...visited])].filter(Boolean).slice(0, PROJECTS_KEPT)
    localStorage.setItem(PROJECTS_ITEM, recent.join('/'))
    go(href(section, undefined, { project: name }))
  }
  return (
    <label class="project">
      <span>Project</span>
      <input
        key={project}
        list="projects"
        defaultValue={project}
        placeholder="default"
        spellcheck={false}
        autocapitalize="off"
        onChange={(event) => choose(event.currentTarget.value.trim())}
      />
      <datalist id="projects">
        {visited.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </label>
  )
}

function Contained({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary((thrown) => reportError(thrown))
  return error ? <Problem message={`This page could not be drawn: ${messageOf(error)}`} /> : children
}

export function Shell({ route, children }: { route: Route; children: ComponentChildren }) {
  const main = useRef<HTMLElement>(null)
  const page = `${route.section}/${route.id}`
  const online = useStore(reachable)
  // As after a page load, the keyboard and screen readers begin at the new page's top.
  useEffect(() => {
    scrollTo(0, 0)
    main.current?.focus({ preventScroll: true })
  }, [page])
  return (
    <>
      <header class="bar">
        <a class="brand" href={href('')}>
          <Logo /> Stepward
        </a>
        <nav aria-label="Sections">
          {Object.entries(SECTIONS).map(([section, { label }]) => (
            <a key={section} href={href(section)} aria-current={section === route.section ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <ProjectSwitcher {...route} />
        <button type="button" class="button plain" title="Switch between light and dark" onClick={switchTheme}>
          <Icon name="theme" />
        </button>
        <button type="button" class="button plain" title="Sign out" onClick={() => signOut()}>
          <Icon name="leave" />
        </button>
      </header>
      <main ref={main} tabIndex={-1}>
        {!online && <Problem message="The engine is not answering, so this page may be out of date." />}
        <Contained key={page}>{children}</Contained>
      </main>
      <Toast />
    </>
  )
}
