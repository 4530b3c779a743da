import { bisectRight, pairs } from "d3-array";
import type { Timeline } from "./page";

/** A stretch of time in seconds, or of a chart's axis. */
export interface Span {
  start: number;
  end: number;
}

/** Bytes in each column of a chart; null where not known. */
export type Values = (number | null)[];

export interface Envelope {
  least: Values;
  greatest: Values;
}

export function lengthOf(span: Span): number {
  return span.end - span.start;
}

export function padded(span: Span, share: number): Span {
  // Times are stored in microseconds, and a span of one instant still needs a width.
  const margin = Math.max(lengthOf(span) * share, 5e-6);
  return { start: Math.max(span.start - margin, 0), end: span.end + margin };
}

export function shifted(span: Span, by: number): Span {
  return { start: span.start + by, end: span.end + by };
}

/** Moved, and shortened only if it must be, to lie inside the bounds. */
export function confined(span: Span, bounds: Span): Span {
  if (lengthOf(span) >= lengthOf(bounds)) return bounds;
  return shifted(span, Math.max(bounds.start - span.start, 0) + Math.min(bounds.end - span.end, 0));
}

/** The place of the last of some rising numbers that is at most `value`, or -1. */
export function placeIn(rising: number[], value: number): number {
  return bisectRight(rising, value) - 1;
}

export function covering(spans: Span[]): Span {
  if (spans.length === 0) return { start: 0, end: 0 };
  return {
    start: Math.min(...spans.map((span) => span.start)),
    end: Math.max(...spans.map((span) => span.end)),
  };
}

/** These are read now and then, and are not known before the first reading. */
export function isSampled({ layer }: Timeline): boolean {
  return layer === "process" || layer === "resident";
}

/** From the first change to the last. */
export function activeSpan(timeline: Pick<Timeline, "start_seconds" | "end_seconds">): Span {
  return { start: timeline.start_seconds[0] ?? 0, end: timeline.end_seconds.at(-1) ?? 0 };
}

/** The bytes after the last window that has begun. */
export function bytesAt(timeline: Timeline, seconds: number): number {
  const window = placeIn(timeline.start_seconds, seconds);
  const isInside = seconds < (timeline.end_seconds[window] ?? 0);
  return (isInside ? timeline.greatest_bytes : timeline.last_bytes)[window] ?? 0;
}

/**
 * One column between each two edges, which are in seconds. It takes in every window that it touches,
 * so that no spike is lost, however short.
 */
export function envelopeBetween(timeline: Timeline, runEnd: number, edges: number[]): Envelope {
  const startOf = (window: number) => timeline.start_seconds[window] ?? Infinity;
  const endOf = (window: number) => timeline.end_seconds[window] ?? Infinity;
  const end = Math.max(runEnd, activeSpan(timeline).end);
  const envelope: Envelope = { least: [], greatest: [] };
  let first = 0;
  for (const [from, to] of pairs(edges)) {
    while (endOf(first) < from) first++;
    const before = timeline.last_bytes[first - 1] ?? (isSampled(timeline) ? [] : 0);
    const seen = startOf(first) >= from ? [before].flat() : [];
    for (let window = first; startOf(window) < to; window++) {
      seen.push(timeline.least_bytes[window] ?? 0, timeline.greatest_bytes[window] ?? 0);
    }
    const isKnown = from <= end && seen.length > 0;
    envelope.least.push(isKnown ? Math.min(...seen) : null);
    envelope.greatest.push(isKnown ? Math.max(...seen) : null);
  }
  return envelope;
}

export function edgesOf(span: Span, columns: number): number[] {
  const edge = (column: number) => span.start + (lengthOf(span) * column) / columns;
  return Array.from({ length: columns + 1 }, (_, column) => edge(column));
}

/** In columns of equal time. */
export function envelopeOf(timeline: Timeline, runEnd: number, span: Span, columns: number) {
  return envelopeBetween(timeline, runEnd, edgesOf(span, columns));
}
