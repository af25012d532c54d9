/** Which mailboxes were sent events in a user's name, so that erasing the user finds them. */
import type { Host } from '../platform/ports.ts'
import { under } from '../platform/rows.ts'
import type { SenderCalls, Sending } from './calls.ts'
import { records } from './records.ts'

const SENDINGS_AT_ONCE = 200

const keyOf = ({ user, mailbox, nonce }: Sending): string => `sender/${user}/${mailbox}/${nonce}`

/** The part that both kinds of Catalog have. */
export class Senders implements SenderCalls {
  readonly #host: Host

  constructor(host: Host) {
    this.#host = host
  }

  noteSending(sending: Sending): void {
    this.#host.keyed.put(keyOf(sending), records.encode(sending))
  }

  sendingsOf({ user }: { user: string }): Sending[] {
    const rows = this.#host.keyed.scan({ ...under(`sender/${user}/`), limit: SENDINGS_AT_ONCE })
    return rows.map(([, text]) => records.decode(text))
  }

  forgetSendings(sendings: Sending[]): void {
    this.#host.transact(() => {
      for (const sending of sendings) this.#host.keyed.delete(keyOf(sending))
    })
  }
}
