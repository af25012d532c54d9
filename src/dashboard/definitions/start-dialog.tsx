import { useId, useMemo, useState } from 'preact/hooks'
import type { StoredDefinition, Tags } from '../../wire/runs.ts'
import { go, href } from '../navigation.ts'
import { Dialog, JsonField, readJsonField } from '../parts/dialog.tsx'
import { useClient } from '../session.ts'
import { fieldsOf, type InputField, inputOf, inputTextOf, type Typed } from './input-fields.ts'

function Field({ field, value = '', onInput }: { field: InputField; value?: string; onInput(text: string): void }) {
  const { name, choices, terms, description } = field
  const id = useId()
  const control = {
    id,
    value,
    'aria-describedby': `${id}-hint`,
    onInput: (event: { currentTarget: { value: string } }) => onInput(event.currentTarget.value),
  }
  return (
    <div class="field">
      <label for={id}>{name}</label>
      {choices ? (
        <select {...control}>
          {['', ...choices].map((choice) => (
            <option key={choice} value={choice}>
              {choice.startsWith('"') ? JSON.parse(choice) : choice}
            </option>
          ))}
        </select>
      ) : (
        <textarea {...control} class="growing" rows={1} spellcheck={false} />
      )}
      <small id={`${id}-hint`}>{[terms, description].filter(Boolean).join(' · ')}</small>
    </div>
  )
}

/** The engine judges the names and values. */
function readTags(form: FormData): Tags | undefined {
  const tags = new Map<string, string>()
  for (const line of String(form.get('tags'))
    .split('\n')
    .map((text) => text.trim())
    .filter(Boolean)) {
    const [, name, value] = /^([^=]+?)\s*=\s*(.+)$/.exec(line) ?? []
    if (!name || !value) throw new Error(`A tag is a name, "=" and a value, but one line is "${line}".`)
    if (tags.has(name)) throw new Error(`The tag ${name} is given twice.`)
    tags.set(name, value)
  }
  return tags.size > 0 ? Object.fromEntries(tags) : undefined
}

interface Props {
  definition: StoredDefinition
  /** Its version was chosen by number. Otherwise it is shown for being the current one. */
  isChosen: boolean
  current: number | undefined
  onStale(): void
  onClose(): void
}

export function StartDialog({ definition: { id, version, body }, isChosen, current, onStale, onClose }: Props) {
  const client = useClient()
  // Pressing the button again after a lost reply gives the same run.
  const [idempotencyKey] = useState(() => crypto.randomUUID())
  const [knownCurrent, setKnownCurrent] = useState(current)
  const fields = useMemo(() => fieldsOf(body.input_schema), [body])
  const [typed, setTyped] = useState<Typed>(new Map())
  /** Set once the input is edited as JSON. */
  const [text, setText] = useState(fields.length > 0 ? undefined : '')

  async function start(form: FormData): Promise<void> {
    const input = text === undefined ? inputOf(fields, typed) : readJsonField(form, 'input')
    const tags = readTags(form)
    const latest = (await client.definitions.get(id)).version
    if (latest !== knownCurrent) {
      setKnownCurrent(latest)
      onStale()
      throw new Error(`Nothing was started: the current version has changed from v${knownCurrent} to v${latest}.`)
    }
    // A start that names no version cannot take one that is rolled back at this very moment.
    const named = isChosen && version !== latest ? version : undefined
    const { run_id } = await client.runs.start({ definitionId: id, version: named, input, tags, idempotencyKey })
    go(href('runs', run_id))
  }

  const isCurrent = version === current
  return (
    <Dialog
      title={`Start ${id} v${version}`}
      confirm={isCurrent ? 'Start run' : `Start v${version} anyway`}
      onSubmit={start}
      onClose={onClose}
    >
      {!isCurrent && <p class="notice tone-waiting">This is not the current version, which is v{current}.</p>}
      {text === undefined ? (
        <>
          {fields.map((field) => (
            <Field
              key={field.name}
              field={field}
              value={typed.get(field.name)}
              onInput={(value) => setTyped((before) => new Map(before).set(field.name, value))}
            />
          ))}
          <button type="button" class="button small" onClick={() => setText(inputTextOf(fields, typed))}>
            Edit as JSON
          </button>
        </>
      ) : (
        <JsonField name="input" label="Input" empty="no input" initial={text} />
      )}
      <label class="field">
        Tags
        <textarea
          name="tags"
          class="growing"
          rows={1}
          spellcheck={false}
          placeholder="One on each line, such as order=A-1"
        />
      </label>
    </Dialog>
  )
}
