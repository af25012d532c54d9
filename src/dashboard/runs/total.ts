import type { RunList } from '../../wire/runs.ts'
import { counted } from '../format.ts'

export const totalOf = ({ count, exact }: NonNullable<RunList['total']>): string =>
  `${exact ? '' : 'at least '}${counted(count, 'run')}`
