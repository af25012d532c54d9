/** A message as a Slack incoming webhook takes it. What users wrote goes only where Slack reads no markup. */
import { clip } from '../../common/json.ts'
import { type AlertMessage, headlineOf, type Incident, subjectOf } from '../../wire/alerts.ts'

const INCIDENTS_SHOWN = 5
/** Slack takes 3,000 characters in a section, and escaping can make five of one. */
const MAX_TEXT_CHARS = 600

/** `<!channel>` would call everyone, and `<url|label>` would be a link. */
const escaped = (text: string): string => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')

const plain = (text: string) => ({ type: 'plain_text', text: escaped(clip(text, MAX_TEXT_CHARS)), emoji: false })
const section = (text: string) => ({ type: 'section', text: plain(text) })
const context = (element: object) => ({ type: 'context', elements: [element] })

/** `dashboard` is its address, up to the `#`. */
export function slackBody(message: AlertMessage, dashboard: string): object {
  const { project, count, data, others } = message
  const headline = `${headlineOf(message)} in project ${project}`
  const shown = [data, ...others].slice(0, INCIDENTS_SHOWN)
  const link = (page: string, label: string) => {
    const url = `${dashboard}#/${page}?${new URLSearchParams({ project })}`
    return context({ type: 'mrkdwn', text: `<${escaped(url)}|${label}>`, verbatim: true })
  }
  const blocksOf = (incident: Incident) => {
    const { run_id, error, event, schedule_id, erased } = incident
    const texts = [subjectOf(incident), error].flatMap((text) => (text ? section(text) : []))
    if (run_id) return [...texts, erased ? context(plain(run_id)) : link(`runs/${run_id}`, run_id)]
    return [...texts, link(event ? 'events' : schedule_id ? 'schedules' : 'alerts', 'Open the dashboard')]
  }
  return {
    // Notifications show this in place of the blocks.
    text: escaped([headline, subjectOf(data), data.error].filter(Boolean).join(': ')),
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [
      { type: 'header', text: plain(headlineOf(message)) },
      context(plain(`Project ${project}`)),
      ...shown.flatMap(blocksOf),
      ...(count > shown.length ? [context(plain(`and ${(count - shown.length).toLocaleString('en-US')} more`))] : []),
    ],
  }
}
