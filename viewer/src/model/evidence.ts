// Where on a timeline a finding is seen.
import type { History } from "./detail";
import { layerOf, type Memory } from "./memories";
import type { Finding, Growth } from "./page";
import { placeIn, type Span } from "./timeline";

export interface Evidence {
  /** What to inspect: a range, or a moment if it has no length. */
  choice: Span;
  /** What to show, or null for all the work. */
  view: Span | null;
}

// Of a timeline's windows, on either side of a spike.
const NEIGHBOURS_SHARE = 0.15;

const instant = (seconds: number): Span => ({ start: seconds, end: seconds });

/** A spike is only seen beside the ordinary steps around it. */
function surroundings(memory: Memory, { layer, start_seconds, end_seconds }: Growth): Span | null {
  const starts = layerOf(memory, layer)?.timeline?.start_seconds ?? [];
  const [place, reach] = [
    placeIn(starts, start_seconds),
    Math.ceil(starts.length * NEIGHBOURS_SHARE),
  ];
  const start = starts[Math.max(place - reach, 0)];
  const end = Math.max(starts[place + reach] ?? starts.at(-1) ?? 0, end_seconds);
  return start !== undefined && start < end ? { start, end } : null;
}

export function evidenceOf(memory: Memory, finding: Finding | Growth): Evidence {
  const span = { start: finding.start_seconds, end: finding.end_seconds };
  const verdict = "verdict" in finding ? finding.verdict : "leak";
  if (verdict === "leak") {
    const fatal = memory.failures.find(({ survived }) => !survived);
    const view = { start: span.start, end: Math.max(span.end, fatal?.seconds ?? 0) };
    return { choice: span, view: view.start < view.end ? view : null };
  }
  if (verdict === "spike") return { choice: span, view: surroundings(memory, finding) };
  // The others are about what was there, and not about what grew. All that led up to it is their story.
  const isTimed = verdict === "retained" || (span.start === span.end && span.end > 0);
  const peak = layerOf(memory, finding.layer)?.peak_seconds ?? span.end;
  return { choice: instant(isTimed ? span.end : peak), view: null };
}

/** A pixel covers many moments, and who points at a spike means its top. */
export function fullestMoment(history: History | undefined, { start, end }: Span): number {
  const { highest_seconds = [], highest_bytes = [] } = history?.slices ?? {};
  const known = highest_seconds.map((seconds, slice) => ({
    seconds,
    bytes: highest_bytes[slice] ?? 0,
  }));
  const [fullest] = [...(history?.landmarks ?? []), ...known]
    .filter(({ seconds }) => seconds >= start && seconds <= end)
    .sort((one, other) => other.bytes - one.bytes);
  return fullest?.seconds ?? (start + end) / 2;
}
