/** How long past its lease a silent worker is waited for, if no other worker could take the step over. */
export const LAST_CHANCE_MS = 120_000

/** What the SDK's executor asks for and undertakes, wherever it runs. */
export const EXECUTOR_TERMS = { prior: false, isolates: true, keeps_time: true, resumes: true }
