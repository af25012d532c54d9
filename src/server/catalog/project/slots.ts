/**
 * A slot is a number that keeps the order of positions. It is the key of the rows that stand for many runs, because
 * SQLite reads large rows whole to compare a text key.
 */
import { positionOf } from '../queries.ts'

export const LAST_SLOT = Number.MAX_SAFE_INTEGER

export function slotOf(position: string): number {
  const [createdAt, runId = ''] = position.split('/')
  const firstByte = Number.parseInt(runId.slice('run_'.length, 'run_00'.length), 16) || 0
  return Math.min(Number(createdAt) * 256 + firstByte, LAST_SLOT - 1)
}

export const timeOfSlot = (slot: number): number => Math.floor(slot / 256)

const positionAt = (slot: number, filler: string): string =>
  positionOf({
    createdAt: timeOfSlot(slot),
    runId: `run_${(slot % 256).toString(16).padStart(2, '0').padEnd(32, filler)}`,
  })

export const firstPositionAt = (slot: number): string => positionAt(slot, '0')
export const lastPositionAt = (slot: number): string => positionAt(slot, 'f')
