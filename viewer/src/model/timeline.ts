import type { Timeline } from "./page";

/** A stretch of time, in seconds. */
export interface Span {
  start: number;
  end: number;
}

/** The least and greatest live bytes in each of some equal columns of time; null after the run. */
export interface Envelope {
  least: (number | null)[];
  greatest: (number | null)[];
}

export function lengthOf(span: Span): number {
  return span.end - span.start;
}

export function padded(span: Span, share: number): Span {
  // Times are stored in microseconds, and a span of one instant still needs a width.
  const margin = Math.max(lengthOf(span) * share, 5e-6);
  return { start: Math.max(span.start - margin, 0), end: span.end + margin };
}

export function shifted(span: Span, seconds: number): Span {
  return { start: span.start + seconds, end: span.end + seconds };
}

export function covering(spans: Span[]): Span {
  if (spans.length === 0) return { start: 0, end: 0 };
  return {
    start: Math.min(...spans.map((span) => span.start)),
    end: Math.max(...spans.map((span) => span.end)),
  };
}

/** From the first change to the last. */
export function activeSpan(timeline: Pick<Timeline, "start_seconds" | "end_seconds">): Span {
  return { start: timeline.start_seconds[0] ?? 0, end: timeline.end_seconds.at(-1) ?? 0 };
}

/** A column takes in every window that it touches, so that no spike is lost, however short. */
export function envelopeOf(
  timeline: Timeline,
  runEnd: number,
  span: Span,
  columns: number,
): Envelope {
  const startOf = (window: number) => timeline.start_seconds[window] ?? Infinity;
  const endOf = (window: number) => timeline.end_seconds[window] ?? Infinity;
  const edge = (column: number) => span.start + (lengthOf(span) * column) / columns;
  const end = Math.max(runEnd, activeSpan(timeline).end);
  const envelope: Envelope = { least: [], greatest: [] };
  let first = 0;
  for (let column = 0; column < columns; column++) {
    const from = edge(column);
    while (endOf(first) < from) first++;
    const seen = startOf(first) >= from ? [timeline.last_bytes[first - 1] ?? 0] : [];
    for (let window = first; startOf(window) < edge(column + 1); window++) {
      seen.push(timeline.least_bytes[window] ?? 0, timeline.greatest_bytes[window] ?? 0);
    }
    envelope.least.push(from > end ? null : Math.min(...seen));
    envelope.greatest.push(from > end ? null : Math.max(...seen));
  }
  return envelope;
}
