import type { ComponentChildren } from 'preact'
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks'
import { messageOf } from '../sdk/errors.ts'
import { signOut } from './key-store.ts'
import { href, type Route } from './navigation.ts'
import { Icon, Logo } from './parts/icon.tsx'
import { Problem, Toast } from './parts/notices.tsx'
import { ProjectSwitcher } from './project-switcher.tsx'
import { sectionsFor } from './sections.tsx'
import { useMe } from './session.ts'
import { StaleNotice } from './stale-notice.tsx'

const THEME_ITEM = 'stepward.theme'

document.documentElement.dataset.theme = localStorage.getItem(THEME_ITEM) ?? ''

/** Switching back to the system's theme follows the system again. */
function switchTheme(): void {
  const { dataset } = document.documentElement
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light'
  const next = (dataset.theme || system) === 'dark' ? 'light' : 'dark'
  dataset.theme = next === system ? '' : next
  localStorage.setItem(THEME_ITEM, dataset.theme)
}

function Contained({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary((thrown) => reportError(thrown))
  return error ? <Problem message={`This page could not be drawn: ${messageOf(error)}`} /> : children
}

export function Shell({ route, children }: { route: Route; children: ComponentChildren }) {
  const main = useRef<HTMLElement>(null)
  const page = JSON.stringify([route.query.project, route.section, route.id])
  const me = useMe()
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
          {sectionsFor(me).map(([section, { label }]) => (
            <a key={section} href={href(section)} aria-current={section === route.section ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <ProjectSwitcher {...route} />
        <button type="button" class="button plain" title="Switch between light and dark" onClick={switchTheme}>
          <Icon name="theme" />
        </button>
        <button type="button" class="button plain" title="Sign out" onClick={signOut}>
          <Icon name="leave" />
        </button>
      </header>
      <main ref={main} tabIndex={-1}>
        <StaleNotice />
        <Contained key={page}>{children}</Contained>
      </main>
      <Toast />
    </>
  )
}
