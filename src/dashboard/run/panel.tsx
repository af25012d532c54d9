import type { ComponentChildren } from 'preact'

interface PanelProps {
  title: string
  action?: ComponentChildren
  children: ComponentChildren
}

/** The card beside the timeline. */
export function Panel({ title, action, children }: PanelProps) {
  return (
    <section class={action ? 'card inspector sheet' : 'card inspector'} aria-label="Details">
      <header class="card-heading">
        <h2>{title}</h2>
        {action}
      </header>
      <div class="inset stack">{children}</div>
    </section>
  )
}
