import { appendFileSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Execution } from '../simulation/ledger.ts'

/** Writes are synchronous, so a line is with the kernel before the body goes on, and SIGKILL cannot take it back. */
export function note(folder: string, mark: string, facts: Partial<Execution>): void {
  appendFileSync(join(folder, `${process.pid}.jsonl`), `${JSON.stringify([mark, facts])}\n`)
}

/** All that the worker processes noted, merged by execution. */
export function readExecutions(folder: string): Execution[] {
  const executions = new Map<string, Execution>()
  for (const file of readdirSync(folder)) {
    for (const line of readFileSync(join(folder, file), 'utf8').split('\n').slice(0, -1)) {
      const [mark, facts] = JSON.parse(line)
      executions.set(mark, { ...executions.get(mark), ...facts })
    }
  }
  return [...executions.values()]
}
