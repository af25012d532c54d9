import type { Host, ObjectKind, Platform } from '../platform.ts'
import { Catalog } from './catalog/catalog.ts'
import { Gate } from './gate/gate.ts'
import { Mailbox } from './mailbox/mailbox.ts'
import { Project } from './project.ts'
import { Queue } from './queue/queue.ts'
import { Registry } from './registry.ts'
import { Run } from './run/run.ts'
import { Schedule } from './schedule.ts'

export const OBJECT_CLASSES: Record<ObjectKind, new (host: Host, platform: Platform) => object> = {
  Run,
  Queue,
  Mailbox,
  Catalog,
  Registry,
  Gate,
  Project,
  Schedule,
}
