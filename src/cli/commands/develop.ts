import { type Command, Option } from 'commander'
import { DEFAULT_DATA, DEFAULT_PORT, findEngine } from '../connection.ts'
import { commaList, wholeNumber } from './arguments.ts'
import { projectOption, urlOption } from './remote.ts'

/** For the commands that load Miniflare or wrangler. The rest run on whichever Node started them. */
async function needingModernNode(action: () => Promise<void>): Promise<void> {
  const { isModernNode, runOnModernNode } = await import('../../../bin/modern-node.js')
  if (isModernNode) await action()
  else process.exitCode = await runOnModernNode(process.argv.slice(1))
}

export function addDevelopCommands(program: Command): void {
  program
    .command('init [folder]')
    .description('create a Worker with the engine, a workflow and a test')
    .action(async (folder = '.') => (await import('../init.ts')).init(folder))

  program
    .command('dev [file]')
    .description("run the project's Worker here, or else the engine and a module's worker; reloads on save")
    .option('--port <port>', `on 127.0.0.1; 0 takes any free one (default: ${DEFAULT_PORT})`, wholeNumber(0, 65_535))
    .option(
      '--data <folder>',
      `where runs are kept (default: .wrangler/state for a project's Worker, else ${DEFAULT_DATA})`,
    )
    .option('--config <file>', 'passed to wrangler')
    .option('--env <name>', 'passed to wrangler')
    .addOption(projectOption())
    .action((file, options) => needingModernNode(async () => (await import('../dev.ts')).dev(file, options)))

  program
    .command('worker <file>')
    .description('serve the workflows that a module exports')
    .option('--concurrency <count>', 'bodies at a time (default: 16)', wholeNumber(1))
    .option('--pools <names>', 'serve these pools, separated by commas', commaList)
    .option('--current', 'make these versions the ones that new runs take')
    .addOption(urlOption())
    .addOption(projectOption())
    .action(async (file, options) => (await import('../worker.ts')).work(file, options))

  program
    .command('deploy')
    .description(
      'deploy to Cloudflare, unless that would strand live runs; make the admin secret the first time; run doctor',
    )
    .option('--dry-run', 'build and check, but upload nothing')
    .option('--force', 'deploy although live runs would be stranded or data hidden, or the check for that fails')
    .addOption(new Option('--url <url>', 'the deployed engine; its key comes from STEPWARD_KEY').env('STEPWARD_URL'))
    .option('--config <file>', 'passed to wrangler')
    .option('--env <name>', 'passed to wrangler')
    .option('--name <name>', 'passed to wrangler')
    .action((options) => needingModernNode(async () => (await import('../deploy.ts')).deploy(options)))

  program
    .command('doctor')
    .description('check a live deployment by using it; STEPWARD_KEY must be its admin key')
    .addOption(urlOption())
    .option('--json', 'print JSON, for scripts')
    .action(async (options) => {
      const { url, key, isLocal } = findEngine(options)
      const { doctor } = await import('../doctor/doctor.ts')
      await doctor({ url, adminKey: key, cron: isLocal ? 'local' : undefined, json: options.json })
    })
}
