import { type SpawnOptions, spawn } from 'node:child_process'
import { once } from 'node:events'

export type ProcessTree = ReturnType<typeof spawnTree>

/** A long-lived program in a process group of its own, so that it can be killed with everything it started. */
export function spawnTree(command: string, args: string[], options: SpawnOptions = {}) {
  const child = spawn(command, args, { ...options, detached: true, stdio: ['ignore', 'pipe', 'pipe'] })
  let output = ''
  let running = true
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      output += text
      child.emit('progress')
    })
  }
  // 'close' waits for every process that shares the pipes, not only for the first.
  const exited = once(child, 'close').then(([code]) => {
    running = false
    process.off('exit', killNow)
    child.emit('progress')
    return code as number | null
  })

  function signalAll(signal: NodeJS.Signals) {
    try {
      if (running && child.pid) process.kill(-child.pid, signal)
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error
    }
  }
  const killNow = () => signalAll('SIGKILL')
  process.on('exit', killNow)

  return {
    /** Of the first process, and of the group. */
    pid: child.pid,
    exited,
    /** Standard output and standard error so far. */
    output: () => output,
    /** Resolves to the first match in the output, and rejects if the program ends without one. */
    async printed(pattern: RegExp) {
      for (;;) {
        const match = output.match(pattern)
        if (match) return match
        if (!running) throw new Error(`${command} ended without printing ${pattern}:\n${output}`)
        await once(child, 'progress')
      }
    },
    /** Signals every process of the tree and resolves to the first one's exit code. */
    kill(signal: NodeJS.Signals = 'SIGKILL') {
      signalAll(signal)
      return exited
    },
  }
}
