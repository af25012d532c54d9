import { Hono } from 'hono'
import type { Tenant } from './workflow.ts'

const PAGE_SIZE = 100

/** Stands in for the service that is synced from. `broken` are the ids of contacts that it cannot give. */
export function sourceApi(accounts: (Tenant & { contacts: number; broken?: string[] })[]) {
  const accountOf = (id: string) => accounts.find((account) => account.id === id)
  return new Hono()
    .get('/tenants', (c) => c.json(accounts.map(({ id, priority, rate }) => ({ id, priority, rate }))))
    .get('/tenants/:tenant/contacts', (c) => {
      const total = accountOf(c.req.param('tenant'))?.contacts ?? 0
      const from = Number(c.req.query('cursor'))
      const to = Math.min(from + PAGE_SIZE, total)
      const ids = Array.from({ length: to - from }, (_, index) => `c${from + index}`)
      return c.json({ ids, cursor: String(to), done: to === total })
    })
    .get('/tenants/:tenant/contacts/:id', (c) => {
      const { tenant, id } = c.req.param()
      if (accountOf(tenant)?.broken?.includes(id)) return c.text(`contact ${id} is corrupt`, 422)
      return c.json({ id, email: `${id}@${tenant}.example` })
    })
}
