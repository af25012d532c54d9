import { DurableObject } from 'cloudflare:workers'

export class Floor extends DurableObject {
  #hasTable = false

  commit(outputs: string): string {
    const { sql } = this.ctx.storage
    if (!this.#hasTable) sql.exec('CREATE TABLE IF NOT EXISTS journal (seq INTEGER PRIMARY KEY, outputs TEXT)')
    this.#hasTable = true
    sql.exec('INSERT INTO journal (outputs) VALUES (?)', outputs)
    return outputs
  }
}

export default {
  async fetch(request: Request, env: { Floor: DurableObjectNamespace<Floor> }): Promise<Response> {
    return new Response(await env.Floor.getByName(request.url).commit(await request.text()))
  },
}
