import { checkAt } from '../../definition/check-expressions.ts'
import { isRefusal } from '../../definition/errors.ts'
import { holds } from '../../definition/guard.ts'
import { MAX_BATCH_BYTES } from '../../definition/limits.ts'
import { readPath } from '../../definition/path.ts'
import { keyText, render, renderKey } from '../../definition/template.ts'
import type { Scope } from '../../definition/types.ts'
import type { HookRequest } from '../../protocol/operations.ts'
import type { CorrelationInput, EventReceipt } from '../../protocol/runs.ts'
import { readBytes } from '../http/body.ts'
import { checkShape } from '../http/shape.ts'
import type { Platform } from '../platform.ts'
import { checkedEvent, checkedStart } from '../routes/inputs.ts'
import type { Caller } from '../services/caller.ts'
import { publishEvent } from '../services/events.ts'
import { loadHook } from '../services/hooks.ts'
import { startRun } from '../services/starts.ts'
import { SCHEMES } from './schemes.ts'
import { scopeOf } from './scope.ts'

/** The sender is a third party, so it learns a run's id and nothing more. */
type Receipt = EventReceipt | { outcome: 'started' | 'duplicate' | 'ignored'; run_id?: string } | { challenge: string }

const renderText = (field: string, template: string | undefined, scope: Scope): string =>
  checkAt(field.split('.'), () => renderKey(template ?? '', scope))

function deliveryId(hook: HookRequest, scope: Scope): string | undefined {
  if (hook.event_id !== undefined) return renderText('event_id', hook.event_id, scope)
  const id = SCHEMES[hook.verify.scheme].idPaths.map((path) => readPath(scope, path)).find(Boolean)
  return id ? checkAt(['event_id'], () => keyText(id)) : undefined
}

/** A field that this delivery has no value for is left out. */
function renderCorrelation(templates: Record<string, string>, scope: Scope): CorrelationInput {
  const fields = Object.entries(templates).flatMap(([name, template]) =>
    checkAt(['start', 'correlation', name], () => {
      const value = render(template, scope)
      return value === null || value === '' ? [] : [[name, keyText(value)]]
    }),
  )
  return Object.fromEntries(fields)
}

async function startFor(
  caller: Caller & { project: string },
  { definition_id, input = '${body}', correlation = {} }: NonNullable<HookRequest['start']>,
  idempotency_key: string | undefined,
  scope: Scope,
): Promise<Receipt> {
  const start = checkShape('StartRequest', {
    definition_id: renderText('start.definition_id', definition_id, scope),
    input: checkAt(['start', 'input'], () => render(input, scope)),
    correlation: renderCorrelation(correlation, scope),
    ...(idempotency_key && { idempotency_key }),
  })
  try {
    return { outcome: 'started', run_id: (await startRun(caller, checkedStart(start, caller.project))).run_id }
  } catch (error) {
    // A redelivery need not be the same bytes (Stripe's `pending_webhooks` changes), but it is the same delivery.
    if (isRefusal(error, 'conflict')) return { outcome: 'duplicate' }
    throw error
  }
}

/** Nothing is parsed or stored until the signature has passed. */
export async function deliver(platform: Platform, project: string, name: string, request: Request): Promise<Receipt> {
  const hook = await loadHook(platform, project, name)
  const { scheme, secret } = hook.verify
  const delivery = { request, bytes: await readBytes(request, MAX_BATCH_BYTES), nowMs: platform.now() }
  SCHEMES[scheme].verify(delivery, secret)
  const scope = scopeOf(delivery, hook)

  const challenge = readPath(scope, 'body.challenge')
  const isHandshake = scheme === 'slack' && readPath(scope, 'body.type') === 'url_verification'
  if (isHandshake && typeof challenge === 'string') return { challenge }
  if (hook.when && !holds(hook.when, scope)) return { outcome: 'ignored' }

  const caller = { platform, project }
  const id = deliveryId(hook, scope)
  // Two hooks may be sent the same delivery, and each is owed its run.
  if (hook.start) return startFor(caller, hook.start, id && `hook:${name}:${id}`, scope)
  const event = checkShape('EventRequest', {
    event: renderText('event', hook.event, scope),
    key: renderText('key', hook.key, scope),
    ...(id && { event_id: id }),
    payload: scope.body,
  })
  return publishEvent(caller, checkedEvent(event, project))
}
