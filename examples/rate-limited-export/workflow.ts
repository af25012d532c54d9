import { when, workflow } from 'stepward'

export interface Contact {
  email: string
}

export interface Systems {
  requestExport(table: string, idempotencyKey: string): Promise<string>
  isReady(exportId: string): Promise<boolean>
  /** Reachable only from the workers that are started with `pools: ['warehouse']`. */
  download(exportId: string): Promise<Contact[]>
  /** An API that allows 50 requests a second, however many exports are running. */
  upsert(contact: Contact, idempotencyKey: string): Promise<void>
}

export const exportWorkflow = (systems: Systems) =>
  workflow<{ table: string }>({ id: 'export_contacts' })
    .step('request', (ctx, { table }) => systems.requestExport(table, ctx.idempotencyKey))
    .loop(
      'poll',
      { maxIterations: 240, intervalMs: 30_000, until: when('steps.ready.output', 'eq', true), onMax: 'fail' },
      (body) => body.step('ready', (_ctx, exportId) => systems.isReady(exportId), { input: '${steps.request.output}' }),
    )
    .step('download', (_ctx, exportId) => systems.download(exportId), {
      input: '${steps.request.output}',
      pool: 'warehouse',
    })
    .foreach('contacts', { over: 'steps.download.output', maxItems: 20_000 }, (body) =>
      body.step('upsert', (ctx, contact) => systems.upsert(contact, ctx.idempotencyKey), {
        // The engine counts leases and the API counts arrivals. The extra 100 ms allow for the trip between them.
        rate: { key: 'crm', max: 50, perMs: 1_100 },
        retry: { maxAttempts: 5 },
      }),
    )
