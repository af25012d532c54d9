import type { NodeBehaviours } from '../context.ts'
import { fail } from './fail.ts'
import { foreach } from './foreach.ts'
import { loop } from './loop.ts'
import { parallel } from './parallel.ts'
import { sequence } from './sequence.ts'
import { sleep, sleepUntil } from './sleep.ts'
import { subworkflow } from './subworkflow.ts'
import { switchNode } from './switch.ts'
import { task } from './task.ts'
import { wait } from './wait.ts'

export const NODE_BEHAVIOURS: NodeBehaviours = {
  task,
  agent: task,
  sleep,
  sleep_until: sleepUntil,
  wait_event: wait,
  subworkflow,
  fail,
  sequence,
  switch: switchNode,
  parallel,
  foreach,
  loop,
}
