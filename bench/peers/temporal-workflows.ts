import { defineSignal, proxyActivities, setHandler } from '@temporalio/workflow'

// Not local activities: their results reach the disk only later, after the next body has begun.
const { addOne } = proxyActivities<{ addOne(value: number): Promise<number> }>({ startToCloseTimeout: '1 minute' })

export async function chain(steps: number, seed: number): Promise<number> {
  let value = seed
  for (let step = 0; step < steps; step++) value = await addOne(value)
  return value
}

export function fanOut(width: number): Promise<number[]> {
  return Promise.all(Array.from({ length: width }, (_, item) => addOne(item)))
}

export function waiter(): Promise<number> {
  return new Promise((resolve) => setHandler(defineSignal<[number]>('go'), resolve))
}
