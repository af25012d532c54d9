/** What is stored of an alert, and what may be shown of that. */
import { refusalAt } from '../../../common/field-path.ts'
import { HIDDEN } from '../../../common/redact-text.ts'
import { isSoundSecret, SECRET_RULE } from '../../../common/standard-webhooks.ts'
import { type Alert, DEFAULT_UNCLAIMED_AFTER_MS, type Incident } from '../../../wire/alerts.ts'
import { checkedUrl, withoutQuery } from '../../outbound/target.ts'
import type { PutAlert } from '../client.ts'

const SLACK_HOSTS = ['hooks.slack.com', 'hooks.slack-gov.com']

export type Settings = PutAlert & Required<Pick<PutAlert, 'url' | 'format' | 'unclaimed_after_ms'>>

const isSlack = (url: string): boolean => SLACK_HOSTS.includes(new URL(url).hostname)

/** An address or a secret that is left out stays as it was, since neither can be read back. */
export function settingsOf(request: PutAlert, before: Settings | undefined): Settings {
  const { secret = before?.secret, unclaimed_after_ms = DEFAULT_UNCLAIMED_AFTER_MS } = request
  const url = request.url === undefined ? before?.url : checkedUrl(request.url)
  if (url === undefined) throw refusalAt(['url'], 'is required for a new alert')
  const keptFormat = request.url === undefined ? before?.format : undefined
  const format = request.format ?? keptFormat ?? (isSlack(url) ? 'slack' : 'json')
  // Otherwise a change of format would show a Slack address.
  if (keptFormat && format !== keptFormat) throw refusalAt(['url'], 'is required when the format changes')
  if (secret === undefined && format === 'json') throw refusalAt(['secret'], `is required, and ${SECRET_RULE}`)
  if (secret !== undefined && !isSoundSecret(secret)) throw refusalAt(['secret'], SECRET_RULE)
  return { ...request, on: [...new Set(request.on)], url, secret, format, unclaimed_after_ms }
}

export function isFor({ definitions }: Settings, { definition_id }: Incident): boolean {
  return definition_id === undefined || (definitions?.includes(definition_id) ?? true)
}

/** Whoever has a Slack address can post to its channel. */
export function shownSettings(settings: Settings): Omit<Alert, 'project' | 'status' | 'pending' | 'given_up'> {
  const { name, on, definitions, url, format, unclaimed_after_ms } = settings
  const shown = format === 'slack' || isSlack(url) ? `${new URL(url).origin}/${HIDDEN}` : withoutQuery(url)
  return { name, on, definitions, url: shown, format, unclaimed_after_ms }
}
