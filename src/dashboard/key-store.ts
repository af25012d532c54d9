/** The key that a tab is signed in with. Tabs hand it to each other, so it is kept for good only if its owner asks. */
import { idOfKey, projectOfKey } from '../wire/key-format.ts'
import { hasOwnOrigin } from './origin.ts'
import { Store } from './store.ts'

const KEY_ITEM = 'stepward.key'
/** Changes at each sign-out. A tab that was closed or asleep at the time finds that its own copy differs. */
const SIGN_OUT_ITEM = 'stepward.sign-out'
const PRINTABLE = /^[ -~]+$/
/** How long the sign-in form is held back for another tab's answer. A later answer still counts. */
const ANSWER_MS = 300

interface Session {
  key?: string
  /** Why the last key was given up. */
  refusal?: string
  isAskingTabs?: boolean
}

type TabMessage = { type: 'ask'; project?: string } | { type: 'answer'; project?: string; key: string; signOut: string }

const lastSignOut = (storage: Storage): string => storage.getItem(SIGN_OUT_ITEM) ?? ''

function storedKey(): string | undefined {
  if (lastSignOut(sessionStorage) !== lastSignOut(localStorage)) sessionStorage.removeItem(KEY_ITEM)
  return sessionStorage.getItem(KEY_ITEM) ?? localStorage.getItem(KEY_ITEM) ?? undefined
}

export const session = new Store<Session>({ key: storedKey() })

export function signIn(key: string, remember: boolean): void {
  if (!PRINTABLE.test(key)) {
    session.set({ refusal: 'That is not a key: a key is printable ASCII.' })
    return
  }
  sessionStorage.setItem(SIGN_OUT_ITEM, lastSignOut(localStorage))
  sessionStorage.setItem(KEY_ITEM, key)
  if (remember) localStorage.setItem(KEY_ITEM, key)
  session.set({ key })
}

/** Ends every tab's session, whatever its key. */
export function signOut(): void {
  localStorage.removeItem(KEY_ITEM)
  localStorage.setItem(SIGN_OUT_ITEM, String(Math.random()))
  noticeSignOut()
}

/** For a key that the engine no longer takes. Tabs with other keys stay signed in. */
export function dropKey(key: string, refusal: string): void {
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(KEY_ITEM) === key) storage.removeItem(KEY_ITEM)
  }
  if (session.value.key === key) session.set({ refusal })
}

/** The tab's key, unless some tab has signed out since it was given. */
export function currentKey(): string | undefined {
  noticeSignOut()
  return session.value.key
}

function noticeSignOut(): void {
  if (session.value.key && storedKey() !== session.value.key) session.set({})
}

const tabs = new BroadcastChannel('stepward.keys')
const tell = (message: TabMessage): void => tabs.postMessage(message)
let asked: { project?: string } | undefined

/** Takes the key of an open tab that can reach `project`, if this tab has none. */
export function askOtherTabs(project: string | undefined): void {
  if (session.value.key || session.value.refusal) return
  asked = { project }
  session.set({ isAskingTabs: true })
  tell({ type: 'ask', project })
  setTimeout(() => session.value.isAskingTabs && session.set({}), ANSWER_MS)
}

function reaches(key: string, project: string | undefined): boolean {
  const keyId = idOfKey(key)
  return !keyId || !project || projectOfKey(keyId) === project
}

tabs.onmessage = ({ data }: MessageEvent<TabMessage>) => {
  const key = currentKey()
  const signOut = lastSignOut(localStorage)
  if (data.type === 'ask') {
    // Any script of the origin can ask.
    if (key && hasOwnOrigin.value && reaches(key, data.project))
      tell({ type: 'answer', project: data.project, key, signOut })
  } else if (!key && asked && asked.project === data.project && data.signOut === signOut) {
    asked = undefined
    signIn(data.key, false)
  }
}

// A remembered key becomes the tab's own, so that remembering another in a second tab does not change it.
if (session.value.key) signIn(session.value.key, false)
for (const type of ['storage', 'pageshow']) addEventListener(type, noticeSignOut)
