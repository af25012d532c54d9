/** How long past its lease a silent worker is waited for, if no other worker could take the step over. */
export const LAST_CHANCE_MS = 120_000
