/** Prometheus's text format, version 0.0.4. */

export const EXPOSITION_TYPE = 'text/plain; version=0.0.4; charset=utf-8'

export type Labels = Record<string, string>

/** `suffix` follows the metric's name, as in a histogram's `_bucket`. */
export type Sample = [labels: Labels, value: number, suffix?: string]

export interface Metric {
  name: string
  type: 'counter' | 'gauge' | 'histogram'
  help: string
  samples: Sample[]
}

const escaped = (value: string): string => value.replaceAll(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')

/** Every sample gets the `shared` labels. */
export function writeMetrics(metrics: Metric[], shared: Labels): string {
  const lines = metrics.flatMap(({ name, type, help, samples }) => [
    `# HELP ${name} ${help}`,
    `# TYPE ${name} ${type}`,
    ...samples.map(([labels, value, suffix = '']) => {
      const pairs = Object.entries({ ...shared, ...labels }).map(([label, text]) => `${label}="${escaped(text)}"`)
      return `${name}${suffix}{${pairs.join()}} ${value}`
    }),
  ])
  return `${lines.join('\n')}\n`
}
