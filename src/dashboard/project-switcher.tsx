import { useState } from 'preact/hooks'
import { useLoad } from './load.ts'
import { go, href, type Route } from './navigation.ts'
import { useClient, useMe } from './session.ts'

function ProjectNames() {
  const client = useClient()
  const { data } = useLoad('projects', (signal) => client.projects.list({ signal }))
  return (
    <datalist id="projects">
      {data?.projects.map(({ name }) => (
        <option key={name} value={name} />
      ))}
    </datalist>
  )
}

/** It offers the projects that exist, and takes any other name too, since naming a project is what makes it. */
export function ProjectSwitcher({ section, id, query: { project, cursor: _cursor, ...filters } }: Route) {
  const isFixed = useMe().project !== undefined
  /** What has been typed. It is empty at first, since a browser offers only the names that match. */
  const [draft, setDraft] = useState<string>()
  function choose(typed: string): void {
    const name = typed.trim()
    // One item's page, and a place in a list, mean nothing in another project.
    if (name && name !== project) go(href(section, undefined, { ...(!id && filters), project: name }))
  }
  return (
    <label class="project">
      <span>Project</span>
      <input
        list="projects"
        value={draft ?? project}
        placeholder={project}
        readOnly={isFixed}
        title={isFixed ? 'A key works in one project.' : undefined}
        spellcheck={false}
        autocapitalize="off"
        onFocus={() => isFixed || setDraft('')}
        onInput={(event) => setDraft(event.currentTarget.value)}
        onChange={(event) => {
          choose(event.currentTarget.value)
          event.currentTarget.blur()
        }}
        onBlur={() => setDraft(undefined)}
      />
      {draft !== undefined && <ProjectNames />}
    </label>
  )
}
