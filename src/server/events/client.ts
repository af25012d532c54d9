import { fingerprint } from '../../common/hash.ts'
import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'
import type { Mailbox } from './mailbox.ts'

/** Named by a hash, so that a key leaves no trace of itself. */
export const mailboxName = (project: string, event: string, key: string): string => fingerprint(project, event, key)

export function mailboxOf(platform: Platform, project: string, event: string, key: string): Stub<Mailbox> {
  return mailboxNamed(platform, mailboxName(project, event, key))
}

export function mailboxNamed(platform: Platform, name: string): Stub<Mailbox> {
  return stub(platform, 'Mailbox', name)
}
