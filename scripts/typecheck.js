// Node, the Workers runtime and the browser have different globals, so each has a tsconfig.json of its own.
import { spawnSync } from 'node:child_process'
import { globSync } from 'node:fs'

for (const project of globSync([
  'tsconfig.json',
  'src/*/tsconfig.json',
  'bench/tsconfig.json',
  'test/examples/tsconfig.json',
  'test/ai/tsconfig.*.json',
])) {
  const { status } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', project], {
    stdio: 'inherit',
  })
  if (status !== 0) process.exitCode = 1
}
