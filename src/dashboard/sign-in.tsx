import { signIn } from './key-store.ts'
import { useTitle } from './navigation.ts'
import { hasOwnOrigin } from './origin.ts'
import { Logo } from './parts/icon.tsx'
import { Problem } from './parts/notices.tsx'
import { useStore } from './store.ts'

/** The first request checks the key. If the engine refuses it, this form comes back with the reason. */
export function SignIn({ refusal }: { refusal?: string }) {
  useTitle('Sign in')
  const isOriginShared = useStore(hasOwnOrigin) === false
  function submit(event: SubmitEvent & { currentTarget: HTMLFormElement }): void {
    event.preventDefault()
    const form = new FormData(event.currentTarget)
    signIn(String(form.get('key')).trim(), form.has('remember'))
  }
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submit}>
        <h1>
          <Logo /> Sign in to Stepward
        </h1>
        <label class="field">
          API key
          <input name="key" type="password" required autocomplete="current-password" ref={(input) => input?.focus()} />
          <small>
            The deployment's <code>STEPWARD_ADMIN_KEY</code>, or a project key with the <code>read</code> scope.
          </small>
        </label>
        <label class="check">
          <input name="remember" type="checkbox" /> Stay signed in on this device
        </label>
        {isOriginShared && (
          <small>This site has other pages too. If you stay signed in, their scripts can read the key.</small>
        )}
        <Problem message={refusal} />
        <button type="submit" class="button primary">
          Sign in
        </button>
      </form>
    </main>
  )
}
