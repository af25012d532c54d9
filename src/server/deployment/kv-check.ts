import { redactText } from '../../common/redact-text.ts'
import { messageOf } from '../../sdk/errors.ts'
import type { KvCheck } from '../../wire/generated.ts'
import type { Platform } from '../platform/ports.ts'

/** The key is new each time, since KV remembers a miss. */
export async function checkKv({ documents, randomHex }: Platform): Promise<KvCheck> {
  const value = randomHex(16)
  const key = `check/${value}`
  try {
    await documents.put(key, value)
    const read = await documents.get(key).finally(() => documents.delete(key))
    return { read_back: read === value }
  } catch (error) {
    return { read_back: false, error: redactText(messageOf(error)) }
  }
}
