/** The rows and alarms of an engine in memory. Unlike a real engine's, its clock stands still until they are opened. */
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { brotliCompressSync, brotliDecompressSync } from 'node:zlib'

const fileOf = (version: string): string => join(import.meta.dirname, 'rows', `${version}.json.br`)

/** `scenes` holds, by name, what `capture` gave. */
export function writeScenes(version: string, scenes: object): void {
  writeFileSync(fileOf(version), brotliCompressSync(JSON.stringify(scenes)))
}

export const readScenes = (version: string) => JSON.parse(String(brotliDecompressSync(readFileSync(fileOf(version)))))

/** `known` is what clients and workers held at that moment: ids and leases. */
export function capture(world, known: object) {
  const objects = world.objects().map(({ kind, name, disk }) => ({
    kind,
    name,
    numbered: [...disk.numbered.all()],
    keyed: [...disk.keyed.all()],
    alarmMs: disk.alarm?.atMs,
  }))
  return { known, nowMs: world.clock.now(), objects, documents: [...world.documents] }
}

export function restore(world, { known, nowMs, objects, documents }) {
  world.clock.skipTo(nowMs)
  for (const [key, document] of documents) world.documents.set(key, document)
  for (const { kind, name, numbered, keyed, alarmMs = null } of objects) {
    const object = world.object(kind, name)
    for (const [key, row] of numbered) object.disk.numbered.set(key, row)
    for (const [key, row] of keyed) object.disk.keyed.set(key, row)
    object.disk.setAlarm(alarmMs)
    object.commit()
  }
  return known
}
