/**
 * A message as it crosses RPC. One character outside Latin-1 makes the runtime send a whole string at two bytes a
 * character, which would take a 16 MiB batch past the 32 MiB that RPC carries. So long messages travel as UTF-8.
 */
export type RpcMessage = string | Uint8Array

const LONG_MESSAGE_CHARS = 256 * 1024

export function encodeMessage(message: string): RpcMessage {
  return message.length < LONG_MESSAGE_CHARS ? message : new TextEncoder().encode(message)
}

export function decodeMessage(message: RpcMessage): string {
  return typeof message === 'string' ? message : new TextDecoder().decode(message)
}
