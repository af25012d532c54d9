export const METER_PATH = '/meter'

export const UNITS = ['workerRequests', 'objectRequests', 'rowsWritten', 'rowsRead', 'commits', 'awakeMs'] as const

export type Unit = (typeof UNITS)[number]

export interface Reading {
  /** Totals so far, named `<unit> <kind of object> <detail>`. */
  totals: Record<string, number>
  /** No object is at work, and none has an alarm due soon. */
  quiet: boolean
}
