const DISCARD_TIMEOUT_MS = 1_000

/**
 * The runtime closes a connection whose body was left unread, and a client that is still sending then sees a broken
 * pipe in place of the refusal. So the rest is read and dropped, for a short while.
 */
export async function discardBody({ body }: Request): Promise<void> {
  if (!body || body.locked) return
  const discarded = body.pipeTo(new WritableStream()).catch(() => {})
  await Promise.race([discarded, scheduler.wait(DISCARD_TIMEOUT_MS)])
}
