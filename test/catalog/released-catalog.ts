import { fingerprint } from '../../src/common/hash.ts'
import { TOMBSTONE_MS } from '../../src/common/limits.ts'
import { expiredRoots, overdueRuns, removeRow } from '../../src/server/catalog/shard/old-rows.ts'
import { findOldRuns } from '../../src/server/catalog/shard/old-search.ts'
import { readRetention, writeRetention } from '../../src/server/catalog/shard/retention.ts'
import { sortable } from '../../src/server/platform/rows.ts'

const record = (value) => JSON.stringify({ format: 1, value })
const read = (text) => text && JSON.parse(text).value

/** Answers the calls, and writes the rows, of the Catalog of 0.1.0. */
export class ReleasedCatalog {
  constructor(host, platform) {
    this.host = host
    this.platform = platform
  }

  get sealedAt() {
    return read(this.host.keyed.get('sealed'))
  }

  /** For tests: the real one did this at 8 GB. */
  seal(atMs) {
    this.host.keyed.put('sealed', record(atMs))
  }

  file({ run, revision, dueAt, exact, erases }) {
    const { keyed, transact } = this.host
    const createdAt = Date.parse(run.created_at)
    const position = `${sortable(createdAt)}/${run.run_id}`
    const key = `run/${run.project}/${position}`
    const { user_id } = run.correlation
    const isStale = read(keyed.get(key))?.revision >= revision || keyed.get(`erased/${run.run_id}`)
    if (createdAt > this.sealedAt || isStale) return { sealedAt: this.sealedAt }
    transact(() => {
      removeRow(keyed, key)
      if (erases) {
        keyed.put(`erased/${run.run_id}`, record(createdAt))
        keyed.put(`forget/${sortable(this.platform.now() + TOMBSTONE_MS)}/${run.run_id}`, record(run.run_id))
        return
      }
      keyed.put(key, record({ run, revision, dueAt, exact }))
      if (user_id !== undefined) keyed.put(`user/${fingerprint(run.project, user_id)}/${position}`, record(key))
      if (dueAt !== null) keyed.put(`due/${sortable(dueAt)}/${run.run_id}`, record(key))
    })
    return { sealedAt: this.sealedAt }
  }

  search(query) {
    return { ...findOldRuns(this.host.keyed, query), sealed: this.sealedAt !== undefined }
  }

  errands({ defaultRetentionMs, retention = readRetention(this.host.keyed) }) {
    const [{ keyed }, now] = [this.host, this.platform.now()]
    return {
      ...overdueRuns(keyed, now, undefined, 200),
      expired: expiredRoots(keyed, now, retention, defaultRetentionMs, 200),
      schedules: [],
      retention,
      sealed: this.sealedAt !== undefined,
    }
  }

  setRetention({ project, retentionMs }) {
    writeRetention(this.host.keyed, project, retentionMs)
  }
}
