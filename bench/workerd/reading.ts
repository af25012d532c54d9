export const METER_PATH = '/meter'

export const UNITS = ['workerRequests', 'objectRequests', 'rowsWritten', 'rowsRead', 'commits', 'awakeMs'] as const

export type Unit = (typeof UNITS)[number]

export interface Reading {
  /** Totals so far, named `<unit> <kind of object> <detail>`. */
  totals: Record<string, number>
  /** No object has a request open, or an alarm due soon. */
  quiet: boolean
  /** The kind of each object that is being billed for its time. */
  awake: string[]
  /** The size of every object's database. */
  storedBytes: number
  /** The earliest of any object, if one is set. */
  nextAlarmAt: number | null
}
