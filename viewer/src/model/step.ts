// Lays out the step of a peak: its kinds stacked, over its stages. Places run from 0 to 1.
import { maxIndex, sum } from "d3-array";
import type { Stage, StepProfile } from "./page";
import { bandsOfKinds, type SlicedBand } from "./stacking/slices";

export interface StageSpan {
  stage: Stage;
  start: number;
  end: number;
}

export interface Step {
  /** The lowest first. */
  bands: SlicedBand[];
  stages: Stage[];
  spans: StageSpan[];
  /** Where each point begins, and where the last ends. */
  edges: number[];
  totals: number[];
  /** The highest point. */
  peak: number;
}

// A fused optimizer allocates next to nothing, and would have no room for its name.
const LEAST_STAGE_SHARE = 0.25;
// Of the peak. Anything less is under a pixel high.
const LEAST_BAND_SHARE = 0.002;
const MOST_TICKS = 5;

function runsOf(stages: Stage[]): { stage: Stage; points: number }[] {
  const runs: { stage: Stage; points: number }[] = [];
  for (const stage of stages) {
    const last = runs.at(-1);
    if (last?.stage === stage) last.points++;
    else runs.push({ stage, points: 1 });
  }
  return runs;
}

export function stepOf({ stages, kinds }: StepProfile): Step | undefined {
  // With no model there are no steps, and the timeline shows the same.
  if (stages.every((stage) => stage === "none")) return undefined;
  const all = bandsOfKinds(kinds);
  const totals = stages.map((_, point) => sum(all, ({ bytes }) => bytes[point]));
  const peak = maxIndex(totals);
  const least = LEAST_BAND_SHARE * (totals[peak] ?? 0);
  const bands = all.filter(({ bytes }) => bytes.some((one) => one >= least));

  const runs = runsOf(stages).map(({ stage, points }) => {
    const weight = Math.max(points / stages.length, stage === "none" ? 0 : LEAST_STAGE_SHARE);
    return { stage, points, weight };
  });
  const whole = sum(runs, ({ weight }) => weight);
  const edges = [0];
  const spans = runs.map(({ stage, points, weight }) => {
    const [start, width] = [edges.at(-1) ?? 0, weight / whole];
    for (let point = 1; point <= points; point++) edges.push(start + (width * point) / points);
    return { stage, start, end: start + width };
  });
  return { bands, stages, spans, edges, totals, peak };
}

/** The point at a place, or the nearest to one outside. */
export function pointAt({ edges, totals }: Step, place: number): number {
  const next = edges.findIndex((edge) => edge > place);
  return next < 0 ? totals.length - 1 : Math.max(next - 1, 0);
}

/** Round sizes from 0 up to the highest. */
export function sizeTicks(highest: number): number[] {
  const gap = 2 ** Math.ceil(Math.log2(Math.max(highest / MOST_TICKS, 1)));
  return Array.from({ length: Math.floor(highest / gap) + 1 }, (_, count) => count * gap);
}
