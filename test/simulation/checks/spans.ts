/** With no fault, a free slot or permit has reached the next run within this long, at any distance. */
export const HANDOVER_MS = 2_500

/** `[from, to)`, in true time. */
export type Span = [from: number, to: number]

export function track(spans: Span[], isOn: boolean, nowMs: number): void {
  const last = spans.at(-1)
  if (last?.[1] !== Infinity) {
    if (isOn) spans.push([nowMs, Infinity])
  } else if (!isOn) last[1] = nowMs
}

export const covers = (spans: Span[], atMs: number): boolean => spans.some(([from, to]) => from <= atMs && atMs < to)

export const overlaps = ([from, to]: Span, others: Span[]): Span[] =>
  others.map((other): Span => [Math.max(from, other[0]), Math.min(to, other[1])]).filter(([a, b]) => a < b)
