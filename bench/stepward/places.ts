/** Where bodies run, by the name of the system that runs them there. */
export const PLACES = {
  embedded: "in the engine's Worker",
  stepward: 'on a polling worker',
  pushed: 'pushed to an endpoint',
}

export type Place = keyof typeof PLACES

export const ALL_PLACES = Object.keys(PLACES) as Place[]
