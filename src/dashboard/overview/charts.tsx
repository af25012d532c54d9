import type { Overview, Trend } from '../../wire/overview.ts'
import { count, dollars, duration } from '../format.ts'
import { ENDED, endedRuns } from './links.ts'

const edgeTime = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: 'numeric',
  minute: '2-digit',
})

/** The parts of one bar from the bottom up, by tone. */
type Bar = Record<string, number>

const runBars = ({ succeeded, failed, timed_out, cancelled }: Trend): Bar[] =>
  succeeded.map((amount, at) => ({
    failed: (failed[at] ?? 0) + (timed_out[at] ?? 0),
    cancelled: cancelled[at] ?? 0,
    succeeded: amount,
  }))

const heightOf = (bar: Bar): number => Object.values(bar).reduce((sum, amount) => sum + amount, 0)
const amountsOf = (bar: Bar) => Object.entries(bar).filter(([, amount]) => amount > 0)

function Parts({ bar, top }: { bar: Bar; top: number }) {
  return (
    <>
      {amountsOf(bar).map(([tone, amount]) => (
        <i key={tone} class={`tone-${tone}`} style={{ height: `${(100 * amount) / top}%` }} />
      ))}
    </>
  )
}

export function Sparkline({ trend }: { trend: Trend }) {
  const bars = runBars(trend)
  const top = Math.max(...bars.map(heightOf))
  if (top === 0) return null
  return (
    <span class="bars" aria-hidden="true">
      {bars.map((bar, at) => (
        <span key={at}>
          <Parts bar={bar} top={top} />
        </span>
      ))}
    </span>
  )
}

interface ChartProps {
  title: string
  overview: Overview
  bars: Bar[]
  format(amount: number): string
  describe(bar: Bar): string
}

function Chart({ title, overview, bars, format, describe }: ChartProps) {
  const top = Math.max(...bars.map(heightOf))
  const edge = (at: number): Date => new Date(Date.parse(overview.since) + at * overview.interval_ms)
  return (
    <section class="card chart" aria-label={title}>
      <div class="card-heading">
        <h2>{title}</h2>
        {top > 0 && (
          <span class="soft">
            up to {format(top)} in {duration(overview.interval_ms)}
          </span>
        )}
      </div>
      <div class="inset">
        <div class="bars">
          {bars.map((bar, at) => {
            if (heightOf(bar) === 0) return <span key={at} />
            const runs = endedRuns({ since: edge(at).toISOString(), until: edge(at + 1).toISOString() }, ENDED)
            return (
              <a key={at} href={runs} title={`${edgeTime.formatRange(edge(at), edge(at + 1))}: ${describe(bar)}`}>
                <Parts bar={bar} top={top} />
              </a>
            )
          })}
        </div>
        <p class="edges">
          <span>{edgeTime.format(edge(0))}</span>
          <span>now</span>
        </p>
      </div>
    </section>
  )
}

const describeRuns = (bar: Bar): string =>
  amountsOf(bar)
    .map(([outcome, amount]) => `${count(amount)} ${outcome}`)
    .join(', ')

export function Charts({ overview }: { overview: Overview }) {
  const { trend, cost_usd } = overview.total
  return (
    <div class="charts">
      <Chart title="Runs ended" overview={overview} bars={runBars(trend)} format={count} describe={describeRuns} />
      {cost_usd > 0 && (
        <Chart
          title="Cost"
          overview={overview}
          bars={trend.cost_usd.map((cost) => ({ cost }))}
          format={dollars}
          describe={({ cost }) => dollars(cost)}
        />
      )}
    </div>
  )
}
