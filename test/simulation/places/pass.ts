import type { Json } from '../../../src/common/json-types.ts'
import { render } from '../../../src/definition/template.ts'
import type { AttemptContext } from '../../../src/sdk/context.ts'
import { type StepContext, StepFailedError } from '../../../src/sdk/index.ts'
import type { MadeNode, Program } from '../generator/program.ts'

export interface PassSetting {
  ctx: StepContext
  runInput: Json
  /** The function of every step. */
  work(step: AttemptContext): Promise<Json | undefined>
  /** Told what a step was answered with, and which part won a race. */
  see(name: string, seen: Json): void
}

/** One pass of a body through its program. Like any such body, it decides nothing by itself. */
export class Pass {
  readonly #setting: PassSetting

  constructor(setting: PassSetting) {
    this.#setting = setting
  }

  async play(program: Program): Promise<unknown> {
    if (program.does === 'leave') return void this.#make(program.node)
    if (program.does === 'make') return this.#await(program.node, program.catches)
    const { does, name, parts } = program
    if (does === 'all') return (await Promise.all(parts.map((part) => this.play(part)))).at(-1)
    if (does === 'race') return this.#race(name, parts)
    let last: unknown
    for (const [index, part] of parts.entries()) {
      const isChosen = index === 0 || index === 1 + (((last as { n?: number })?.n ?? 0) % 2)
      if (does === 'in_turn' || isChosen) last = await this.play(part)
      if (does === 'choose' && isChosen && index > 0) break
    }
    return last
  }

  async #race(name: string, parts: Program[]): Promise<unknown> {
    const winner = await Promise.race(parts.map(async (part, index) => ({ index, value: await this.play(part) })))
    this.#setting.see(name, winner.index)
    return winner.value
  }

  async #await(node: MadeNode, catches: boolean): Promise<unknown> {
    const { see } = this.#setting
    try {
      const output = await this.#make(node)
      see(node.id, { output: (output ?? null) as Json })
      return output
    } catch (error) {
      if (!(error instanceof StepFailedError)) throw error
      see(node.id, { error: error.error.message })
      if (!catches) throw error
      return undefined
    }
  }

  #make(node: MadeNode): Promise<unknown> {
    const { ctx, runInput, work } = this.#setting
    const scope = { input: runInput }
    switch (node.kind) {
      case 'sleep':
        return ctx.sleep(node.id, { ms: Number(node.ms) })
      case 'wait_event': {
        const key = String(render(node.key, scope)) || undefined
        return ctx.waitFor(node.id, { event: String(node.event), key, timeoutMs: Number(node.timeout_ms) })
      }
      case 'subworkflow':
        return ctx.subworkflow(node.id, { definition: node.definition, input: render(node.input ?? null, scope) })
      default: {
        const { retry, effect, step_timeout_ms: stepTimeoutMs } = node
        const policy = retry && { maxAttempts: retry.max_attempts, initialMs: retry.initial_ms, maxMs: retry.max_ms }
        return ctx.step(node.id, work, { retry: policy, effect, stepTimeoutMs })
      }
    }
  }
}
