import type { ClientOptions } from '../../sdk/client/connection.ts'
import { ownRequests } from '../http/auth.ts'
import type { Platform } from '../platform/ports.ts'
import { handleRequest } from '../router.ts'
import { runtimeOf } from './environment.ts'

/** Options for an SDK client that calls this isolate's router directly, with the rights of the admin key. */
export function inProcess(platform: Platform): ClientOptions {
  return {
    url: 'http://engine.invalid',
    key: 'none',
    runtime: runtimeOf(platform),
    fetch(url, init) {
      const request = new Request(url, init)
      ownRequests.add(request)
      return handleRequest(request, platform)
    },
  }
}
