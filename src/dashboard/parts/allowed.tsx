import type { ComponentChildren } from 'preact'
import type { RouteName } from '../../wire/routes.ts'
import { useCan } from '../session.ts'

/** Shows its children only to a key that may call the route. */
export function Allowed({ to, children }: { to: RouteName; children: ComponentChildren }) {
  return useCan()(to) ? children : null
}
