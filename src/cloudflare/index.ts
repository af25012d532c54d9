/** `stepward/server`: the Worker and its Durable Object classes. */
import { STATUS_OF_ERROR } from '../common/errors.ts'
import { OBJECT_CLASSES } from '../server/objects.ts'
import { handleRequest } from '../server/router.ts'
import { sweep } from '../server/sweep/sweep.ts'
import { serveDashboard } from './dashboard.ts'
import { discardBody } from './discard-body.ts'
import { EngineObject, type ObjectClass } from './durable-object.ts'
import { createPlatform, type Env } from './platform.ts'

export type { Env }

export default {
  async fetch(request: Request, env: Env, context: ExecutionContext): Promise<Response> {
    const response = serveDashboard(request) ?? (await handleRequest(request, createPlatform(env, context)))
    if (response.status === STATUS_OF_ERROR.payload_too_large) await discardBody(request)
    return response
  },

  async scheduled(_controller: ScheduledController, env: Env, context: ExecutionContext): Promise<void> {
    await sweep(createPlatform(env, context))
  },
}

export class Run extends EngineObject {
  protected readonly objectClass: ObjectClass = OBJECT_CLASSES.Run
}

export class Queue extends EngineObject {
  protected readonly objectClass: ObjectClass = OBJECT_CLASSES.Queue
}

export class Mailbox extends EngineObject {
  protected readonly objectClass: ObjectClass = OBJECT_CLASSES.Mailbox
}

export class Catalog extends EngineObject {
  protected readonly objectClass: ObjectClass = OBJECT_CLASSES.Catalog
}

export class Registry extends EngineObject {
  protected readonly objectClass: ObjectClass = OBJECT_CLASSES.Registry
}

export class Gate extends EngineObject {
  protected readonly objectClass: ObjectClass = OBJECT_CLASSES.Gate
}

export class Project extends EngineObject {
  protected readonly objectClass: ObjectClass = OBJECT_CLASSES.Project
}

export class Schedule extends EngineObject {
  protected readonly objectClass: ObjectClass = OBJECT_CLASSES.Schedule
}
