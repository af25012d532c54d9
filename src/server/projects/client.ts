import type { Page } from '../../wire/runs.ts'
import type { Platform } from '../platform/ports.ts'
import { stub } from '../platform/rpc.ts'
import type { Project, Shelves } from './project.ts'

export const projectOf = (platform: Platform, project: string) => stub<Project>(platform, 'Project', project)

/** One kind of thing in a project's object, typed. */
export function shelfOf<Shelf extends keyof Shelves>(platform: Platform, project: string, shelf: Shelf) {
  type Entry = Shelves[Shelf]
  const object = projectOf(platform, project)
  return {
    get: (name: string) => object.get({ shelf, name }) as Promise<Entry | undefined>,
    put: (name: string, entry: Entry) => object.put({ shelf, name, entry }),
    remove: (name: string) => object.remove({ shelf, name }),
    list: (cursor = '') => object.list({ shelf, name: cursor }) as Promise<{ entries: Entry[]; page: Page }>,
  }
}
