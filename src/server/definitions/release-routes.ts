import { Refusal } from '../../common/errors.ts'
import { checkedDocument } from '../http/inputs.ts'
import type { Handlers } from '../http/route.ts'
import { checkRelease } from './release-check.ts'

export const releaseCheckHandlers = {
  getReleaseCode: {
    summary: "Describe the workflows in the engine's Worker, in the form that a check of a release takes",
    access: ['read'],
    handle({ platform: { code }, caller }) {
      if (code && (caller.project ?? code.project) === code.project) return code.describe()
      throw new Refusal('not_found', "The engine's Worker holds no workflows of this project.")
    },
  },
  checkRelease: {
    summary:
      "Name the live runs that this code would strand if it were deployed in the engine's Worker; stores nothing",
    access: ['read'],
    envelope: 4,
    async handle({ platform, caller, project, body }) {
      const workflows = body.workflows.map((given) => ({ ...given, definition: checkedDocument(given.definition) }))
      const check = await checkRelease(platform, { project, pools: body.pools, workflows })
      const { code } = platform
      if (!code || code.project === project || caller.project !== undefined) return check
      // Code that moves to another project leaves all the runs of this one behind.
      const left = await checkRelease(platform, { project: code.project, pools: code.pools, workflows: [] })
      return { stranded: [...check.stranded, ...left.stranded], has_more: check.has_more || left.has_more }
    },
  },
} satisfies Partial<Handlers>
