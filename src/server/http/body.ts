import { Refusal } from '../../common/errors.ts'
import { readUpTo } from '../../common/read-stream.ts'
import type { Platform } from '../platform/ports.ts'

const DISCARD_MS = 500

function tooLarge(size: string, maxBytes: number): Refusal {
  const limit = `${maxBytes} (${maxBytes / 2 ** 20} MiB)`
  return new Refusal('payload_too_large', `The body is ${size} bytes; the limit is ${limit}.`)
}

async function readCounting(request: Request, maxBytes: number): Promise<Uint8Array> {
  const bytes = await readUpTo(request.body, maxBytes)
  if (typeof bytes === 'number') throw tooLarge(`at least ${bytes}`, maxBytes)
  return bytes
}

/** Holds no more than `maxBytes`, whether or not the sender says how much is coming. */
export async function readBytes(request: Request, maxBytes: number): Promise<Uint8Array> {
  const declared = request.headers.get('content-length')
  if (Number(declared) > maxBytes) throw tooLarge(`${declared}`, maxBytes)
  try {
    // HTTP itself holds a sender to the length it declared, so that case needs no counting.
    return declared === null ? await readCounting(request, maxBytes) : new Uint8Array(await request.arrayBuffer())
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal('bad_request', 'The body was cut off before its end.')
  }
}

/**
 * An answer sent over an unread body breaks the connection, and the sender sees that instead of the answer.
 * So what is left is read and thrown away, for a moment only.
 */
export async function discardBody({ body }: Request, platform: Platform): Promise<void> {
  if (!body || body.locked) return
  const reader = body.getReader()
  const cancelTimer = platform.setTimer(DISCARD_MS, () => reader.cancel().catch(() => {}))
  try {
    while (!(await reader.read()).done);
  } catch {
    // The sender has gone, or the time is up.
  }
  cancelTimer()
}

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: false })

export function decodeText(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes)
  } catch {
    throw new Refusal('bad_request', 'The body is not valid UTF-8. Save or encode it as UTF-8.')
  }
}
