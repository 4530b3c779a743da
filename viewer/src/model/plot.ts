// What a chart shows, apart from how it is drawn. Places along it are in the units of its axis.
import { sort } from "d3-array";
import { type Axis, type Clock, type Extent, spanOn } from "./axis";
import { isSameOwner, limitOf, type Memory } from "./memories";
import type { Layer, WorkLane } from "./page";
import type { PhaseRow } from "./phase_rows";
import { activeSpan, covering, type Envelope, isSampled, type Span } from "./timeline";
import { sizeText } from "./words";

/** The name of a colour in style.css. */
export type Tone = `series-${number | "other"}` | "text";

export interface Curve {
  label: string;
  /** Said beside its key, under the pointer. */
  about: string;
  tone: Tone;
  /** Bands lie on top of each other. Colour alone must not be what tells lines apart. */
  shape: "band" | "line" | "dashes";
  /** Pale, so that the others stand out. */
  isFaded?: boolean;
  startsHidden?: boolean;
}

export interface Sampled extends Envelope {
  curve: Curve;
}

export interface Sample {
  curves: Sampled[];
  /** Where bands are known only at some moments: the moment of each column, and its true total. */
  slices?: { seconds: (number | null)[]; total: Envelope };
}

/** Curves, the lowest band first, and their values in the columns between some edges. */
export interface Figure {
  curves: Curve[];
  sample: (edges: number[]) => Sample;
}

export interface Level {
  label: string;
  bytes: number;
}

export interface Peak extends Level {
  x: number;
  /** It is at the wrong height unless all of these are shown. */
  curves: Curve[];
}

export interface Plot extends Figure {
  title: string;
  axis: Axis;
  peaks: Peak[];
  failures: { label: string; x: number; survived: boolean }[];
  growth: (Span & { label: string })[];
  ceilings: Level[];
  /** Where the plot is of one process. */
  process?: { clock: Clock; phases: PhaseRow[]; work: WorkLane[] };
}

export function eventsOf(memory: Memory, clock: Clock, prefix = "", only?: Layer) {
  // Only a leak has a span worth shading, and only in the process whose clock timed it.
  const leaks = memory.findings.filter(
    (one) => one.verdict === "leak" && isSameOwner(memory, one) && (!only || one.layer === only),
  );
  return {
    failures: memory.failures.map(({ seconds, survived }) => ({
      label: `${prefix}out of memory${survived ? ", caught" : ""}`,
      survived,
      x: clock.at(seconds),
    })),
    growth: leaks.map((leak) => ({
      label: `${prefix}leak`,
      ...spanOn(clock, { start: leak.start_seconds, end: leak.end_seconds }),
    })),
  };
}

/** The card's size, and the limit that a failure met, which may be far below it. */
export function ceilingsOf(memory: Memory): Level[] {
  const [{ capacity, device }, limit] = [memory, limitOf(memory)];
  const level = (name: string, bytes?: number | null) =>
    bytes ? [{ label: `${name} ${sizeText(bytes)}`, bytes }] : [];
  const name = device === null ? "RAM's limit" : "GPU's capacity";
  return [
    ...level(name, capacity),
    ...level("limit for tensors and cache", limit === capacity ? 0 : limit),
  ];
}

/** Of some memories of one process. */
export function extentOf(memories: Memory[]): Extent {
  const timelines = memories.flatMap(({ layers }) => layers.flatMap((one) => one.timeline ?? []));
  const active = covering([
    // Readings go on while the job idles.
    ...timelines.filter((timeline) => !isSampled(timeline)).map(activeSpan),
    ...memories.flatMap(({ work }) => work.map(activeSpan)),
    ...memories.flatMap(({ failures }) =>
      failures.map(({ seconds }) => ({ start: seconds, end: seconds })),
    ),
  ]);
  const changes = memories.flatMap(({ layers, failures }) => {
    const inner = layers.find(({ timeline }) => timeline && !isSampled(timeline))?.timeline;
    return [...(inner?.start_seconds ?? []), ...failures.map(({ seconds }) => seconds)];
  });
  const end = Math.max(active.end, memories[0]?.process.seconds ?? 0);
  return { active, end, changes: sort(new Set(changes)) };
}
