import { join } from 'node:path'
import type { Command } from 'commander'
import { DEFAULT_PORT, LOCAL_FOLDER } from '../connection.ts'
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
    .description('create a project with a workflow, a test and a wrangler.toml')
    .action(async (folder = '.') => (await import('../init.ts')).init(folder))

  program
    .command('dev [file]')
    .description("run the engine and the dashboard here, and a module's worker, reloaded on save")
    .option('--port <port>', 'on 127.0.0.1; 0 takes any free one', wholeNumber(0, 65_535), DEFAULT_PORT)
    .option('--data <folder>', 'where runs are kept', join(LOCAL_FOLDER, 'data'))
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
    .description('deploy to Cloudflare, and make the admin secret the first time')
    .option('--dry-run', 'build and check, but upload nothing')
    .option('--config <file>', 'passed to wrangler')
    .option('--env <name>', 'passed to wrangler')
    .option('--name <name>', 'passed to wrangler')
    .action((options) => needingModernNode(async () => (await import('../deploy.ts')).deploy(options)))
}
