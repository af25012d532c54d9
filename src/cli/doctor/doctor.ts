/** `stepward doctor`: checks a live deployment by using it. */
import { constants } from 'node:os'
import { EXIT } from '../failure.ts'
import { note, printJson } from '../terminal.ts'
import { Checkup } from './checkup.ts'
import { cleanUp } from './cleanup.ts'
import {
  type Checked,
  type CheckName,
  type Finding,
  failed,
  failedWith,
  printFinding,
  SEE_LOGS,
  skipped,
} from './findings.ts'
import { checkAlarms, checkRun, measureSpeed } from './run-checks.ts'
import {
  checkCron,
  checkEngine,
  checkKeys,
  checkKv,
  checkRelease,
  checkWrongKey,
  describePlace,
} from './setup-checks.ts'

/** The requests that are then under way, and the cleanup, have the rest of the minute. */
const CHECKS_TIMEOUT_MS = 35_000
/** npm and the terminal may each pass on the same Ctrl-C. */
const SAME_SIGNAL_MS = 1_000
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

export interface DoctorOptions {
  url: string
  /** Without one, only what needs no key is checked. */
  adminKey?: string
  /** What is known of the Cron Trigger: the config has none, or the engine is one for development. */
  cron?: 'missing' | 'local'
  json?: boolean
}

type Check = (name: CheckName, find: () => Promise<Finding | undefined>) => Promise<boolean>

/** Sets the exit code. */
export async function doctor(options: DoctorOptions): Promise<void> {
  const { url, adminKey, json } = options
  const interrupted = catchInterrupts()
  const signal = AbortSignal.any([interrupted, AbortSignal.timeout(CHECKS_TIMEOUT_MS)])
  const checkup = adminKey ? new Checkup(url, adminKey, signal) : undefined
  const checks: Checked[] = []

  const report = (check: CheckName, finding: Finding): void => {
    checks.push({ check, ...finding })
    if (!json) printFinding({ check, ...finding })
  }
  const check: Check = async (name, find) => {
    if (interrupted.aborted) return false
    const tooLate = failed(`The checks were not done within ${CHECKS_TIMEOUT_MS / 1_000} s.`, SEE_LOGS)
    const finding = signal.aborted
      ? skipped('There was no time left for it.')
      : await find().catch((error) => (signal.aborted ? tooLate : failedWith(error)))
    if (interrupted.aborted) return false
    if (finding) report(name, finding)
    return finding?.status !== 'failed' && finding?.status !== 'skipped'
  }

  const withoutKey = skipped('The other checks need the admin key. Set STEPWARD_KEY to it, and run stepward doctor.')
  const isOpen =
    (await check('engine', () => checkEngine(url, signal))) &&
    (await check('keys', async () => (await checkWrongKey(url, signal)) ?? (checkup ? checkKeys(checkup) : withoutKey)))
  if (checkup && isOpen) await examine(checkup, check, options)
  if (checkup?.key) report('cleanup', await cleanUp(checkup))

  const isWell = !interrupted.aborted && checks.every(({ status }) => status !== 'failed')
  if (json) printJson({ ok: isWell, checks })
  if (!isWell) process.exitCode = interrupted.reason ?? EXIT.checkFailed
}

async function examine(checkup: Checkup, check: Check, { cron }: DoctorOptions): Promise<void> {
  await check('place', async () => describePlace(await checkup.admin.deployment({ signal: checkup.signal })))
  await check('kv', () => checkKv(checkup))
  await check('cron', async () =>
    cron === 'local'
      ? skipped('An engine on this machine has none. stepward dev runs the sweep itself.')
      : checkCron(await checkup.admin.deployment({ signal: checkup.signal }), cron === 'missing'),
  )
  await check('release', () => checkRelease(checkup))
  // Each of these needs all that the one before it does, so it would only fail again.
  let failedAt: CheckName | undefined
  for (const [name, find] of [
    ['alarms', checkAlarms],
    ['run', checkRun],
    ['speed', measureSpeed],
  ] as const) {
    const passed = await check(name, async () =>
      failedAt ? skipped(`It needs the check of ${failedAt} to pass.`) : find(checkup),
    )
    if (!passed) failedAt ??= name
  }
}

/** The first signal only aborts, with the exit code as its reason, so that the cleanup can run. A second one ends the process. */
function catchInterrupts(): AbortSignal {
  const interrupted = new AbortController()
  let firstAt: number | undefined
  for (const name of SIGNALS) {
    const exitCode = 128 + constants.signals[name]
    // Miniflare, which a deploy may have loaded, leaves a listener that exits at once.
    process.removeAllListeners(name).on(name, () => {
      if (firstAt === undefined) note('Cleaning up. Press Ctrl-C again to leave that to the next stepward doctor.')
      else if (Date.now() - firstAt > SAME_SIGNAL_MS) process.exit(exitCode)
      firstAt ??= Date.now()
      interrupted.abort(exitCode)
    })
  }
  return interrupted.signal
}
