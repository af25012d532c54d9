import { announceIfMissing, findProgram } from './program.ts'

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable']
const MAC_CHROME = '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome'

/** Browser tests use `describe.skipIf(!CHROMIUM)`. */
export const CHROMIUM = findProgram('Chromium', NAMES, [MAC_CHROME])

export const setup = () => announceIfMissing('Chromium', CHROMIUM, "THE DASHBOARD'S BROWSER TESTS")
