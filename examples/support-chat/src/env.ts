import 'stepward'

// The bindings of wrangler.toml, and the secrets. This is the type of `ctx.env`.
declare module 'stepward' {
  interface StepwardEnv {
    NEW_CHATS: RateLimit
    OPENAI_MODEL: string
    /** With none, the scripted model answers. */
    OPENAI_API_KEY?: string
    OPENAI_BASE_URL?: string
    /** Takes `{ text }`, as a Slack incoming webhook does. */
    STAFF_WEBHOOK_URL?: string
  }
}
