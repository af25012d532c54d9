import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'
import type { Gate } from './gate.ts'

export function gateOf(platform: Platform, name: string): Stub<Gate> {
  return stub(platform, 'Gate', name)
}
