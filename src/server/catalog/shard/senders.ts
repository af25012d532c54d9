/** Which mailboxes were sent events in a user's name, so that erasing the user finds them. */
import type { Table } from '../../platform/ports.ts'
import { under } from '../../platform/rows.ts'
import type { Sending } from '../calls.ts'
import { records } from '../records.ts'

const keyOf = ({ user, mailbox, nonce }: Sending): string => `sender/${user}/${mailbox}/${nonce}`

export function noteSending(table: Table<string>, sending: Sending): void {
  table.put(keyOf(sending), records.encode(sending))
}

export function forgetSending(table: Table<string>, sending: Sending): void {
  table.delete(keyOf(sending))
}

export function sendingsOf(table: Table<string>, user: string, limit: number): Sending[] {
  return table.scan({ ...under(`sender/${user}/`), limit }).map(([, text]) => records.decode(text))
}
