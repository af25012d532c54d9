const WIDTH = 32

/**
 * Maps with a bounded number of calls in flight, and keeps the order of the results.
 * Items that share a lane are worked one after another, in the order given.
 */
export async function mapInParallel<Item, Result>(
  items: readonly Item[],
  work: (item: Item, index: number) => Promise<Result>,
  laneOf: (item: Item, index: number) => unknown = (_, index) => index,
): Promise<Result[]> {
  const lanes = new Map<unknown, [number, Item][]>()
  for (const [index, item] of items.entries()) {
    const name = laneOf(item, index)
    const lane = lanes.get(name) ?? []
    lane.push([index, item])
    lanes.set(name, lane)
  }
  const results: Result[] = []
  const unclaimed = lanes.values()
  const drain = async (): Promise<void> => {
    for (const lane of unclaimed) for (const [index, item] of lane) results[index] = await work(item, index)
  }
  await Promise.all(Array.from({ length: Math.min(WIDTH, lanes.size) }, drain))
  return results
}
