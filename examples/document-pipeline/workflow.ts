import { readdir, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { StepFailure, workflow } from 'stepward'

const extracted = { input: '${steps.extract.output}' } as const

/** It reads whatever folder a start names, so serve it only to callers who may read the worker's files. */
export const documentPipeline = workflow<{ folder: string }>({ id: 'document_pipeline' })
  .step('list', async (_ctx, { folder }) => {
    const names = (await readdir(folder)).filter((name) => name.endsWith('.md'))
    return names.sort().map((name) => ({ path: join(folder, name) }))
  })
  // Up to ten documents may fail, and each leaves null in its place. One more fails the run.
  .foreach(
    'documents',
    { over: 'steps.list.output', maxItems: 10_000, concurrency: 8, tolerate: { count: 10 } },
    (document) =>
      document
        .step('extract', async (_ctx, { path }) => {
          const text = await readFile(path, 'utf8')
          if (text.trim() === '') throw new StepFailure('the document is empty', { class: 'invalid_input' })
          return text
        })
        .parallel('analyse', (branches) =>
          branches
            .step('title', (_ctx, text) => text.trim().split('\n', 1).join().replace(/^#+ */, ''), extracted)
            .step('words', (_ctx, text) => text.match(/\p{L}+/gu)?.length ?? 0, extracted),
        ),
  )
  .step(
    'index',
    (_ctx, { files, results, errors }) => ({
      documents: results.filter((result) => result !== null),
      skipped: errors.map(({ index, message }) => ({ path: files[index]?.path, reason: message })),
    }),
    {
      input: {
        files: '${steps.list.output}',
        results: '${steps.documents.outputs}',
        errors: '${steps.documents.errors}',
      },
    },
  )
  .output('${steps.index.output}')
