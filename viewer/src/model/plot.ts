// What a chart shows, apart from how it is drawn.
import { isSameOwner, layerOf, type Memory, type MemoryLayer, memoryIn } from "./memories";
import type { Layer, Slot, Timeline, WorkLane } from "./page";
import { activeSpan, covering, lengthOf, padded, shifted, type Span } from "./timeline";
import { LAYER_WORDS, sizeText } from "./words";

export type CurveStyle = Layer | "old" | "new";

export interface Curve {
  label: string;
  style: CurveStyle;
  timeline: Timeline;
  /** The time in the run that the axis calls 0. */
  origin: number;
  runEnd: number;
}

export interface Peak {
  label: string;
  style: CurveStyle;
  seconds: number;
  bytes: number;
}

export interface Plot {
  title: string;
  timeLabel: string;
  whole: Span;
  /** What is shown first. */
  opening: Span;
  /** The first is drawn on top. */
  curves: Curve[];
  peaks: Peak[];
  work: WorkLane[];
  failures: { label: string; seconds: number; survived: boolean }[];
  growth: (Span & { label: string })[];
  ceiling: { label: string; bytes: number } | null;
}

type Marks = Pick<Plot, "curves" | "peaks" | "failures" | "growth">;

function curveOf(memory: Memory, { layer, timeline }: MemoryLayer, origin: number): Curve[] {
  const runEnd = memory.process.seconds;
  return timeline
    ? [{ label: LAYER_WORDS[layer].name, style: layer, timeline, origin, runEnd }]
    : [];
}

function eventsOf(memory: Memory, origin: number, prefix: string, only?: Layer) {
  // Only a leak has a span worth shading, and only in the process whose clock timed it.
  const findings = memory.findings.filter(
    (one) => one.verdict === "leak" && isSameOwner(memory, one) && (!only || one.layer === only),
  );
  return {
    failures: memory.failures.map(({ seconds, survived }) => ({
      label: `${prefix}out of memory${survived ? ", caught" : ""}`,
      survived,
      seconds: seconds - origin,
    })),
    growth: findings.map((finding) => ({
      label: `${prefix}leak`,
      ...shifted({ start: finding.start_seconds, end: finding.end_seconds }, -origin),
    })),
  };
}

/** The limit that a failure met says more than the GPU's size, which may be far above it. */
function ceilingOf(memory: Memory | undefined): Plot["ceiling"] {
  const limit = memory?.failures.filter(({ layer }) => layer === "tensor").at(-1)?.limit_bytes;
  if (limit) return { label: `PyTorch's limit ${sizeText(limit)}`, bytes: limit };
  const bytes = memory?.capacity;
  return bytes ? { label: `capacity ${sizeText(bytes)}`, bytes } : null;
}

function peakMark(layer: MemoryLayer, style: CurveStyle, origin: number, name: string): Peak {
  const label = `${name} peak ${sizeText(layer.peak_bytes)}`;
  return { label, style, seconds: layer.peak_seconds - origin, bytes: layer.peak_bytes };
}

function spansOf(
  { curves, failures }: { curves: Curve[]; failures: { seconds: number }[] },
  work: WorkLane[] = [],
) {
  // Readings go on while the job idles.
  const counted = curves.filter(({ style }) => style !== "process" && style !== "resident");
  const hasCounted = counted.length > 0;
  const active = covering([
    ...work.map(activeSpan),
    ...(hasCounted ? counted : curves).map(({ timeline, origin }) =>
      shifted(activeSpan(timeline), -origin),
    ),
    ...failures.map(({ seconds }) => ({ start: seconds, end: seconds })),
  ]);
  const end = Math.max(active.end, ...curves.map(({ runEnd, origin }) => runEnd - origin));
  const whole = padded({ start: 0, end }, 0.01);
  // Start-up and shut-down can take far longer than the work, and would squeeze it into a few pixels.
  return { whole, opening: lengthOf(active) < 0.8 * end ? padded(active, 0.04) : whole };
}

/** All the layers of one memory, on a time axis that suits all the memories of its process. */
export function memoryPlot(memory: Memory, all: Memory[]): Plot {
  const innermost = memory.layers.find((layer) => layer.peak_bytes > 0);
  // What fills the host need not be at work on a GPU.
  const isHost = memory.device === null && !layerOf(memory, "pinned");
  const siblings = isHost ? [memory] : all.filter((other) => other.process === memory.process);
  const curvesOf = (one: Memory) => one.layers.flatMap((layer) => curveOf(one, layer, 0));
  const marks = {
    curves: curvesOf(memory),
    peaks: innermost ? [peakMark(innermost, innermost.layer, 0, innermost.layer)] : [],
    ...eventsOf(memory, 0, ""),
  };
  return {
    ...marks,
    title: `Memory over time on ${memory.title}`,
    timeLabel: "time since recording began",
    ...spansOf(
      {
        curves: siblings.flatMap(curvesOf),
        failures: siblings.flatMap((one) => one.failures),
      },
      siblings.flatMap((one) => one.work),
    ),
    work: memory.work,
    ceiling: ceilingOf(memory),
  };
}

function sideOf(memory: Memory | undefined, slot: Slot, side: "old" | "new"): Marks {
  const layer = memory && layerOf(memory, slot.layer);
  if (!layer?.timeline || !memory) return { curves: [], peaks: [], failures: [], growth: [] };
  // Start-up takes a different time in each run, so the two are aligned where it ends.
  const origin = activeSpan(layer.timeline).start;
  const label = side === "old" ? "Old run" : "New run";
  return {
    curves: curveOf(memory, layer, origin).map((curve) => ({ ...curve, label, style: side })),
    peaks: [peakMark(layer, side, origin, side)],
    ...eventsOf(memory, origin, `${side}: `, slot.layer),
  };
}

/** One layer of one device in two runs. */
export function overlayPlot(before: Memory[], after: Memory[], slot: Slot): Plot {
  const [oldMemory, newMemory] = [memoryIn(before, slot), memoryIn(after, slot)];
  const [oldCeiling, newCeiling] = [ceilingOf(oldMemory), ceilingOf(newMemory)];
  const [oldSide, newSide] = [sideOf(oldMemory, slot, "old"), sideOf(newMemory, slot, "new")];
  const marks = {
    curves: [...oldSide.curves, ...newSide.curves],
    peaks: [...newSide.peaks, ...oldSide.peaks],
    failures: [...newSide.failures, ...oldSide.failures],
    growth: [...newSide.growth, ...oldSide.growth],
  };
  return {
    ...marks,
    title: `${LAYER_WORDS[slot.layer].name} over time in both runs`,
    timeLabel: "time since each run's first allocation",
    ...spansOf(marks),
    work: [],
    ceiling: oldCeiling?.bytes === newCeiling?.bytes ? newCeiling : null,
  };
}
