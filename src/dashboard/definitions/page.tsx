import { useMemo, useState } from 'preact/hooks'
import { Plan } from '../../definition/plan.ts'
import type { StoredDefinition } from '../../wire/runs.ts'
import { Graph } from '../graph/graph.tsx'
import { factsOfNode } from '../graph/kinds.ts'
import { useLoad } from '../load.ts'
import { go, href, type Query, useTitle } from '../navigation.ts'
import { Dialog, JsonField, Opener, readJsonField } from '../parts/dialog.tsx'
import { JsonView } from '../parts/json-view.tsx'
import { Await, announce, Empty } from '../parts/notices.tsx'
import { Ago, Facts } from '../parts/text.tsx'
import { useClient } from '../session.ts'
import { Diff } from './diff.tsx'

function StartDialog({ definition: { id, version }, onClose }: { definition: StoredDefinition; onClose(): void }) {
  const client = useClient()
  // Pressing the button again after a lost reply gives the same run.
  const [idempotencyKey] = useState(() => crypto.randomUUID())
  async function start(form: FormData): Promise<void> {
    const input = readJsonField(form, 'input')
    const { run_id } = await client.runs.start({ definitionId: id, version, input, idempotencyKey })
    go(href('runs', run_id))
  }
  return (
    <Dialog title={`Start ${id} v${version}`} confirm="Start run" onSubmit={start} onClose={onClose}>
      <JsonField name="input" label="Input" empty="{}" />
    </Dialog>
  )
}

function MakeCurrent({ definition, back, onDone }: { definition: StoredDefinition; back: boolean; onDone(): void }) {
  const client = useClient()
  const { id, version } = definition
  const label = back ? `Roll back to v${version}` : `Make v${version} current`
  async function move(): Promise<void> {
    await client.definitions.setCurrent(id, version)
    announce(`New runs of ${id} take v${version}.`)
    onDone()
  }
  return (
    <Opener label={label} icon="undo">
      {(close) => (
        <Dialog title={`${label}?`} confirm="Confirm" onSubmit={move} onClose={close}>
          <p>
            Starts that name no version will take v{version}, until a new version is stored. Runs in flight keep their
            own. Your workers must still serve the steps of v{version}.
          </p>
        </Dialog>
      )}
    </Opener>
  )
}

interface VersionsProps {
  /** Newest first. */
  versions: StoredDefinition[]
  shown: StoredDefinition
  query: Query
  reload(): void
}

function Versions({ versions, shown, query, reload }: VersionsProps) {
  const { id, version, description, body } = shown
  const plan = useMemo(() => new Plan(body), [body])
  const [nodeId, setNodeId] = useState<string>()
  const node = nodeId === undefined ? undefined : plan.find(nodeId)?.node
  const others = versions.filter((other) => other !== shown)
  const base =
    others.find((other) => String(other.version) === query.base) ??
    others.find((other) => other.version < version) ??
    others.at(-1)
  const address = (changes: Query): string => href('definitions', id, { version: String(version), ...changes })
  const isOlder = others.some((other) => other.current && other.version > version)
  return (
    <>
      <header class="heading">
        <h1>
          {id} <span class="tag">v{version}</span>
        </h1>
        <div class="actions">
          <a class="button" href={href('runs', undefined, { definition_id: id })}>
            See runs
          </a>
          {!shown.current && <MakeCurrent definition={shown} back={isOlder} onDone={reload} />}
          <Opener label="Start a run" icon="play" primary>
            {(close) => <StartDialog definition={shown} onClose={close} />}
          </Opener>
        </div>
      </header>
      {description && <p class="soft">{description}</p>}
      <Graph
        key={version}
        plan={plan}
        selected={node?.id}
        onSelect={(next) => setNodeId(next === nodeId ? undefined : next)}
      />
      <div class="definition-columns">
        <nav class="card versions" aria-label="Versions">
          {versions.map((each) => (
            <a
              key={each.version}
              class="version"
              href={address({ version: String(each.version) })}
              aria-current={each === shown}
            >
              <b>v{each.version}</b>
              {each.current && <span class="tag current">current</span>}
              <Ago time={each.created_at} />
            </a>
          ))}
        </nav>
        {base && (
          <section class="card" aria-label="Changes">
            <header class="card-heading">
              <h2>Changes in v{version}</h2>
              <label class="check soft">
                compared with
                <select value={base.version} onChange={(event) => go(address({ base: event.currentTarget.value }))}>
                  {others.map((other) => (
                    <option key={other.version} value={other.version}>
                      v{other.version}
                    </option>
                  ))}
                </select>
              </label>
            </header>
            <Diff key={`${base.version} ${version}`} before={base.body} after={body} />
          </section>
        )}
        <div class="card inset stack">
          {node && <Facts facts={factsOfNode(node)} />}
          <JsonView label={node ? `Step ${node.id}` : 'Definition'} value={node ?? body} />
        </div>
      </div>
    </>
  )
}

export function DefinitionPage({ id, query }: { id: string; query: Query }) {
  useTitle(id)
  const client = useClient()
  const loaded = useLoad(id, async (signal) => (await client.definitions.list({ id, signal })).reverse())
  return (
    <Await loaded={loaded}>
      {(versions) => {
        const shown = versions.find((each) => (query.version ? String(each.version) === query.version : each.current))
        if (shown) return <Versions versions={versions} shown={shown} query={query} reload={loaded.reload} />
        return (
          <Empty title="No such definition">
            This project has no {query.version && `version ${query.version} of `}
            <code>{id}</code>.
          </Empty>
        )
      }}
    </Await>
  )
}
