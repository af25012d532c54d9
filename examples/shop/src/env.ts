import 'stepward'

// The bindings of wrangler.toml, and the secrets. This is the type of `ctx.env`.
declare module 'stepward' {
  interface StepwardEnv {
    DB: D1Database
    MAIL: SendEmail
    NEW_ORDERS: RateLimit
    MAIL_FROM: string
    SHOP_URL: string
    STRIPE_URL: string
    STRIPE_KEY: string
    STRIPE_WEBHOOK_SECRET: string
    STAFF_TOKEN: string
  }
}
