import { when, workflow } from 'stepward'

export interface Tenant {
  id: string
  /** 10 on the premium plan, and otherwise 0. */
  priority: number
  /** How many requests a second its account allows. */
  rate: number
}

export interface Systems {
  /** A GET of the source API, which answers JSON. */
  get<Answer>(path: string): Promise<Answer>
  upsert(tenantId: string, contact: unknown, idempotencyKey: string): Promise<void>
  alert(text: string): Promise<void>
}

const MINUTE_MS = 60_000
const retry = { maxAttempts: 3 }

export function syncSetup({ get, upsert, alert }: Systems, hookSecret: string) {
  const sync = workflow<Tenant>({
    id: 'sync_tenant',
    limits: {
      // A burst of changes makes one sync, and two syncs of one tenant never overlap.
      debounce: { key: '${input.id}', periodMs: MINUTE_MS, maxWaitMs: 10 * MINUTE_MS },
      concurrency: { key: '${input.id}', max: 1 },
    },
  })
    .loop('pages', { maxIterations: 1_000, until: when('steps.list.output.done', 'eq', true), onMax: 'fail' }, (page) =>
      page
        .step(
          'list',
          (_ctx, path) => get<{ ids: string[]; cursor: string; done: boolean }>(path),
          // In a loop a step reads its own output of the round before.
          { input: '/tenants/${input.id}/contacts?cursor=${steps.list.output.cursor ?? ""}', retry },
        )
        .foreach('contacts', { over: 'steps.list.output.ids', tolerate: { percent: 1 } }, (each) =>
          each.step(
            'copy',
            async (ctx, { tenant, id }) =>
              upsert(tenant, await get(`/tenants/${tenant}/contacts/${id}`), ctx.idempotencyKey),
            {
              input: { tenant: '${input.id}', id: '${item}' },
              rate: { key: 'source:${input.id}', max: '${input.rate}', perMs: 1_000 },
              retry,
            },
          ),
        ),
    )
    .onFailure((failed) =>
      failed.step('report', (_ctx, text) => alert(text), {
        input: 'The sync of ${input.id} failed: ${run.error}',
        retry,
      }),
    )

  const nightly = workflow({ id: 'nightly_sync' })
    .step('tenants', () => get<Tenant[]>('/tenants'), { retry })
    // Each sync reports its own failure, and must not stop the others.
    .foreach('each', { over: 'steps.tenants.output', maxItems: 10_000, tolerate: { percent: 100 } }, (each) =>
      each.subworkflow('sync', { definition: sync, priority: '${item.priority}' }),
    )

  /** What `createEngine` and `createTestEngine` take. */
  return {
    workflows: [nightly, sync],
    schedules: { nightly: { definitionId: nightly.id, cron: '0 2 * * *' } },
    hooks: {
      // The source posts `{ tenant }` here whenever one of a tenant's contacts changes.
      changed: {
        verify: { scheme: 'token', secret: hookSecret } as const,
        start: {
          definitionId: sync.id,
          input: '${body.tenant}',
          priority: '${body.tenant.priority}',
          fairnessKey: '${body.tenant.id}',
        },
      },
    },
  }
}
