// The ways in which one memory can be drawn: what is stacked, and along which axis.
import {
  countedSpan,
  marginsOf,
  NARROWEST_MARGINS,
  paceAxis,
  paceClock,
  type Ruler,
  shiftedClock,
  timeAxis,
} from "./axis";
import type { History, Pace } from "./detail";
import { layerOf, type Memory } from "./memories";
import type { Growth, Layer, Run } from "./page";
import { phaseRowsOf } from "./phase_rows";
import { ceilingsOf, extentOf, eventsOf, type Figure, type Plot } from "./plot";
import { layersFigure } from "./stacking/layers";
import { lineBands } from "./stacking/lines";
import { kindBands, slicesFigure } from "./stacking/slices";
import { isSampled, placeIn } from "./timeline";
import { sizeText } from "./words";

export interface Stacking {
  label: string;
  by: "layer" | "kind" | "line";
  /** Whose peak is marked, and whose blocks are inspected. */
  layer: Layer;
  figure: (finding?: Growth) => Figure;
}

const OTHER_LINES: Partial<Record<Layer, string>> = { driver: "all CUDA" };

/** By layer comes first. */
export function stackingsOf(run: Run, memory: Memory): [Stacking, ...Stacking[]] {
  const histories = memory.histories.filter(({ slices }) => slices.highest_bytes.some(Boolean));
  const byKind = (history: History): Stacking => ({
    label: "Kind",
    by: "kind",
    layer: history.layer,
    figure: () => slicesFigure(memory, history, kindBands(history)),
  });
  const byLine = (history: History, place: number): Stacking => ({
    label: place === 0 ? "Line" : `Line (${OTHER_LINES[history.layer] ?? history.layer})`,
    by: "line",
    layer: history.layer,
    figure: (finding) => slicesFigure(memory, history, lineBands(run.frames, history, finding)),
  });
  const layer = memory.layers.find(({ timeline }) => timeline)?.layer ?? "tensor";
  return [
    { label: "Layer", by: "layer", layer, figure: () => layersFigure(memory) },
    ...histories.filter(({ slices }) => slices.kinds).map(byKind),
    ...histories.map(byLine),
  ];
}

/** Set-up and the end get more room the more happens in them. */
function busyMargins(memory: Memory, pace: Pace) {
  const starts = memory.layers.find(({ timeline }) => timeline)?.timeline?.start_seconds ?? [];
  const shareUntil = (seconds = 0) => (placeIn(starts, seconds) + 1) / Math.max(starts.length, 1);
  const [before, until] = [shareUntil(pace.seconds[0]), shareUntil(pace.end_seconds)];
  const room = (share: number, least: number) =>
    Math.min(Math.max(share / Math.max(until - before, 0.01), least), 1);
  return marginsOf(countedSpan(pace), {
    before: room(before, NARROWEST_MARGINS.before),
    after: room(1 - until, NARROWEST_MARGINS.after),
  });
}

/** The one that shows the most comes first. */
export function rulersOf(memory: Memory, siblings: Memory[]): [Ruler, ...Ruler[]] {
  const axis = timeAxis(extentOf([memory]), "since recording began");
  const time = { label: "Time", axis, clock: shiftedClock(0) };
  const { pace } = memory;
  // What fills the host need not be at work on a GPU.
  const isRead = memory.layers.every(({ timeline }) => !timeline || isSampled(timeline));
  if (!pace || isRead) return [time];
  const margins = busyMargins(memory, pace);
  const iterations = {
    label: "Iterations",
    axis: paceAxis(pace, countedSpan(pace), margins),
    clock: paceClock(pace, extentOf(siblings), margins),
  };
  // The first iteration often takes longer than all the others, and would crowd them out.
  return memory.work.length > 0 ? [time, iterations] : [iterations, time];
}

export function memoryPlot(
  memory: Memory,
  stacking: Stacking,
  ruler: Ruler,
  finding?: Growth,
): Plot {
  const { axis, clock } = ruler;
  const { curves, sample } = stacking.figure(finding);
  const peaks = [layerOf(memory, stacking.layer) ?? []].flat().map((layer) => ({
    label: `${layer.layer} peak ${sizeText(layer.peak_bytes)}`,
    x: clock.at(layer.peak_seconds),
    bytes: layer.peak_bytes,
    curves: stacking.by === "layer" ? curves.slice(0, 1) : curves,
  }));
  return {
    title: `Memory over ${ruler.label.toLowerCase()} on ${memory.title}`,
    axis,
    curves,
    sample: (edges) => sample(edges.map((x) => clock.secondsAt(x))),
    peaks,
    ...eventsOf(memory, clock),
    ceilings: ceilingsOf(memory),
    process: { clock, phases: phaseRowsOf(memory.bands), work: memory.work },
  };
}
