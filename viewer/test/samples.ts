// Small pieces of a page. Each has only the fields that the model reads.
import assert from "node:assert/strict";
import type { History, Pace, Site, Slices } from "../src/model/detail";
import type { Memory, MemoryLayer } from "../src/model/memories";
import type { Failure, Labels, Layer, Process, Timeline } from "../src/model/page";
import type { Figure } from "../src/model/plot";
import { useLabels } from "../src/model/words";

const anyName = new Proxy({}, { get: (_, name) => ({ name, meaning: "" }) });
useLabels({ layers: anyName, kinds: anyName, ages: anyName } as Labels);

const PLACE = { process_index: 0, device: 0 };

export type Window = [start: number, end: number, least: number, greatest: number, last: number];

export function windows(layer: Layer, ...all: Window[]): Timeline {
  return {
    ...PLACE,
    layer,
    start_seconds: all.map((one) => one[0]),
    end_seconds: all.map((one) => one[1]),
    least_bytes: all.map((one) => one[2]),
    greatest_bytes: all.map((one) => one[3]),
    last_bytes: all.map((one) => one[4]),
  };
}

/** A window for each change. */
export function steps(layer: Layer, ...all: [seconds: number, bytes: number][]): Timeline {
  return windows(layer, ...all.map(([at, bytes]): Window => [at, at, bytes, bytes, bytes]));
}

function layerOf(timeline: Timeline): MemoryLayer {
  const { layer, greatest_bytes, start_seconds } = timeline;
  const peak_bytes = Math.max(...greatest_bytes);
  const peak_seconds = start_seconds[greatest_bytes.indexOf(peak_bytes)];
  return { layer, timeline, peak_bytes, peak_seconds } as MemoryLayer;
}

/** Of a process that ended at `seconds`. */
export function memory(seconds: number, timelines: Timeline[], rest: Partial<Memory> = {}): Memory {
  return {
    ...PLACE,
    pid: 1,
    rank: null,
    process: { seconds } as Process,
    title: "GPU 0",
    model: null,
    capacity: null,
    layers: timelines.map(layerOf),
    peak: null,
    kinds: null,
    parts: [],
    sums: [],
    work: [],
    histories: [],
    bands: [],
    pace: undefined,
    findings: [],
    failures: [],
    ...rest,
  };
}

/** Each slice is at its fullest when it begins. */
export function history(layer: Layer, given: Partial<Slices>, sites: Site[] = []): History {
  const { start_seconds = [] } = given;
  const absent = { highest_bytes: [], changes: [], kinds: null, outside_cache_bytes: null };
  const slices = { ...absent, start_seconds, highest_seconds: start_seconds, ...given };
  return { ...PLACE, layer, sites, slices, landmarks: [] };
}

export function site(location: number, inside = -1): Site {
  return { stack: -1, location, inside, phase: null, group: null };
}

export function failure(seconds: number, rest: Partial<Failure> = {}): Failure {
  return { seconds, survived: false, layer: "tensor", limit_bytes: null, ...rest } as Failure;
}

/** Keeps one more byte in the middle of each iteration. Iteration n begins at n times `period`. */
export function leaking(iterations: number, period: number, rest: Partial<Memory> = {}): Memory {
  const numbers = Array.from({ length: iterations }, (_, at) => at + 1);
  const pace: Pace = {
    process_index: 0,
    meaning: "iterations",
    numbers,
    seconds: numbers.map((number) => number * period),
    end_seconds: (iterations + 0.5) * period,
  };
  const kept = numbers.map((number): [number, number] => [(number + 0.5) * period, number]);
  return memory(2 * iterations * period, [steps("tensor", ...kept)], { pace, ...rest });
}

/** Each curve's greatest bytes in the columns between some edges, by its label. */
export function heights(figure: Figure, edges: number[]) {
  const { curves } = figure.sample(edges);
  return Object.fromEntries(curves.map(({ curve, greatest }) => [curve.label, greatest]));
}

export function assertNear(actual: number, expected: number, slack = 1e-3): void {
  assert.ok(
    Math.abs(actual - expected) <= slack,
    `${actual} is not within ${slack} of ${expected}`,
  );
}
