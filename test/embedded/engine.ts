import { DeployedCode } from '../../src/server/embedded/deployed-code.ts'
import { newEngine } from '../runs/engine.ts'

/** The engine in memory, with these workflows in its Worker. `failures` collects the attempts that fail there. */
export function engineWith(workflows, options = {}, worldOptions = {}) {
  const failures = []
  const codeOf = (given, more) =>
    new DeployedCode({ workflows: given, onStepFailure: (failed) => failures.push(failed), ...options, ...more })
  const engine = newEngine({}, {}, { code: codeOf(workflows, {}), ...worldOptions })
  let builds = 0
  return {
    ...engine,
    failures,
    /** Resets every object, as a deploy does in the end. */
    deploy(given, more = {}) {
      engine.world.deploy({}, `build ${++builds}`, codeOf(given, more))
      engine.restart()
    },
    /** For a body: an outside call that takes that long. */
    call: (ms) => engine.world.clock.sleep(ms),
    awake: () => engine.world.objects().flatMap(({ awake, kind }) => (awake ? [kind] : [])),
  }
}
