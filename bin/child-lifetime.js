import { spawn } from 'node:child_process'

/** `read` returns when the pipe closes, which the system sees to however its owner ends. */
const KILL_AT_END_OF_INPUT = `trap '' INT TERM HUP; read -r _; kill -9 "$1"`

/**
 * Ends a child when this process ends, also by `kill -9`, which runs no exit handler. The watcher is a shell, so that
 * it outlives `killall node`. On Windows, Node already ends its children with it.
 * @param {import('node:child_process').ChildProcess} child
 */
export function endWithThisProcess(child) {
  if (process.platform === 'win32' || child.pid === undefined) return
  const args = ['-c', KILL_AT_END_OF_INPUT, 'stepward-watcher', String(child.pid)]
  const watcher = spawn('/bin/sh', args, { stdio: ['pipe', 'ignore', 'ignore'] })
  // From then on the id may be another process's.
  child.once('exit', () => watcher.kill('SIGKILL'))
}
