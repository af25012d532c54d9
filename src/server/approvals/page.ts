/** The approval page. It has no script, and `html` escapes all that a run gave it. */
import { sha256 } from '@noble/hashes/sha2.js'
import { utf8ToBytes } from '@noble/hashes/utils.js'
import { html, raw } from 'hono/html'
import type { Approval } from '../../engine/index.ts'
import type { ApprovalClaims } from '../../wire/approvals.ts'

type Html = ReturnType<typeof html>

const STYLE = `
:root { color-scheme: light dark; font: 1.0625rem/1.5 system-ui, sans-serif; }
main { max-width: 36rem; margin: 12vh auto; padding: 0 1.25rem; overflow-wrap: anywhere; }
h1 { font-size: 1.375rem; font-weight: 600; line-height: 1.35; white-space: pre-wrap; }
form { display: flex; flex-wrap: wrap; gap: 0.75rem; margin-top: 1.75rem; }
button { min-height: 2.75rem; padding: 0 1.5rem; border: 1px solid; border-radius: 0.5rem; font: inherit; cursor: pointer; }
p { margin-top: 1.75rem; padding: 0.75rem 1rem; border: 1px solid GrayText; border-radius: 0.5rem; }
`

export const PAGE_HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': [
    "default-src 'none'",
    `style-src 'sha256-${btoa(String.fromCharCode(...sha256(utf8ToBytes(STYLE))))}'`,
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'x-robots-tag': 'noindex',
  'cache-control': 'no-store',
}

function page(heading: string, content: Html): string {
  return String(html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Approval</title>
<style>${raw(STYLE)}</style>
</head>
<body><main><h1 dir="auto">${heading}</h1>${content}</main></body>
</html>
`)
}

const notice = (text: Html | string): Html => html`<p role="status">${text}</p>`

function contentOf({ choices }: ApprovalClaims, approval: Approval): Html {
  switch (approval.status) {
    case 'open': {
      const buttons = choices.map(
        (choice, position) => html`<button name="choice" value="${position}">${choice}</button>`,
      )
      return html`<form method="post">${buttons}</form>`
    }
    case 'decided': {
      // An event may have ended the wait with data that this link's reader was never meant to see.
      const choice = choices.find((offered) => offered === approval.choice)
      return notice(
        choice ? html`Decided: <strong><bdi>${choice}</bdi></strong>` : 'This has been answered in another way.',
      )
    }
    case 'timed_out':
      return notice('The time for an answer ran out before anything was decided.')
    case 'stopped':
      return notice('This request was stopped, and needs no answer any more.')
  }
}

export const approvalPage = (claims: ApprovalClaims, approval: Approval): string =>
  page(claims.question, contentOf(claims, approval))

export const errorPage = (message: string): string => page('This page cannot be shown', notice(message))
