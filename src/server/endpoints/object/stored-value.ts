import type { Host } from '../../platform/ports.ts'
import { recordFormat } from '../../platform/record.ts'

const records = recordFormat(1)

/** One row, read once. Setting `value` writes it, and `undefined` deletes it. */
export function storedValue<Value>(host: Host, key: string): { value: Value | undefined } {
  let known = records.read<Value>(host.keyed.get(key))
  return {
    get value() {
      return known
    },
    set value(next) {
      if (next === known) return
      host.transact(() => (next === undefined ? host.keyed.delete(key) : host.keyed.put(key, records.encode(next))))
      known = next
    },
  }
}
