import { Refusal } from '../../common/errors.ts'
import type { Handlers } from '../http/route.ts'

export const releaseHandlers = {
  getRelease: {
    summary: "Show the workflows, hooks and schedules that are deployed in the engine's Worker",
    access: ['read'],
    handle({ platform, caller }) {
      const { code } = platform
      if (code && (caller.project ?? code.project) === code.project) return code.release(platform)
      throw new Refusal(
        'not_found',
        "The engine's Worker holds no workflows of this project. Give them to createEngine.",
      )
    },
  },
} satisfies Partial<Handlers>
