const RING = 'M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8Z'

const PATHS = {
  task: 'M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5',
  agent: 'M8 1.8 9.6 6.4 14.2 8 9.6 9.6 8 14.2 6.4 9.6 1.8 8 6.4 6.4Z',
  sleep: 'M13.5 9.5A5.8 5.8 0 1 1 6.5 2.5a4.6 4.6 0 0 0 7 7Z',
  sleep_until: 'M2.5 3.5h11v10h-11ZM2.5 6.8h11M5.5 2v2.5M10.5 2v2.5',
  wait_event: 'M9 1.8 3.2 9h4.3L7 14.2 12.8 7H8.5Z',
  fail: 'M8 2 14.5 13.5h-13ZM8 6.5v3M8 11.5v.01',
  sequence: 'M2 4l4 4-4 4M9 4l4 4-4 4',
  switch: 'M8 1.8 14.2 8 8 14.2 1.8 8Z',
  parallel: 'M2 8h3.5c2.5 0 1.5-4 4-4H14M5.5 8c2.5 0 1.5 4 4 4H14',
  foreach: 'M8 2 14 5.2 8 8.4 2 5.2ZM2 8.2l6 3.2 6-3.2M2 11l6 3.2L14 11',
  loop: 'M13.2 6.5A5.5 5.5 0 1 0 13 10.3M13.5 2.5v4h-4',
  subworkflow: 'M2 2h5v5H2ZM9 9h5v5H9ZM4.5 7v4.5H9',
  undo: 'M5.5 3 2.5 6l3 3M2.5 6h7a3.5 3.5 0 0 1 0 7H7',
  span: 'M2.5 4h7M5 8h8.5M4 12h5',
  succeeded: `${RING}M5.3 8.2l1.9 1.9 3.5-4`,
  failed: `${RING}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  cancelled: `${RING}M3.7 12.3l8.6-8.6`,
  waiting: `${RING}M8 4.7V8l2.2 1.4`,
  paused: `${RING}M6.5 6v4M9.5 6v4`,
  skipped: `${RING}M5.5 8h5`,
  stopped: `${RING}M6.2 6.2h3.6v3.6H6.2Z`,
  running: 'M8 1.8A6.2 6.2 0 1 1 1.8 8',
  idle: RING,
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  play: 'M4.5 3v10l8.5-5Z',
  close: 'M4 4l8 8M12 4l-8 8',
  chevron: 'M6 4l4 4-4 4',
  copy: 'M5.5 5.5h8v8h-8ZM3 10.5h-.5v-8h8V3',
  download: 'M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M3 13.5h10',
  theme: `${RING}M8 1.8v12.4M8 5l3-2.3M8 8.3l5-3.9M8 11.6l6.1-4.7`,
  leave: 'M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3',
  logo: 'M2 13h4V8h4V3h4',
}

export type IconName = keyof typeof PATHS

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  )
}

export function Logo() {
  return <Icon name="logo" />
}
