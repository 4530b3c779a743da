import assert from "node:assert/strict";
import { test } from "node:test";
import type { Site, StackFrame } from "../src/model/detail";
import type { Growth } from "../src/model/page";
import { lineBands } from "../src/model/stacking/lines";
import { kindBands, slicesFigure } from "../src/model/stacking/slices";
import { heights, history, memory, site, steps } from "./samples";

const FRAMES = Array.from({ length: 10 }, (_, line): StackFrame => {
  return { file: "/src/job.py", line, function: "main", source: null, library: null };
});

/** One slice, in which each site holds its bytes. */
function holding(...held: [Site, number][]) {
  const highest_bytes = [held.reduce((sum, [, bytes]) => sum + bytes, 0)];
  const changes = [held.flatMap(([, bytes], place) => [place, bytes, 1])];
  return history(
    "tensor",
    { start_seconds: [1], highest_bytes, changes },
    held.map(([one]) => one),
  );
}

const TEN_LINES = holding(...FRAMES.map((_, line): [Site, number] => [site(line), 100 - line]));

test("the largest lines get a band each, and the others share one", () => {
  const bands = lineBands(FRAMES, TEN_LINES);
  assert.deepEqual(
    bands.slice(-2).map(({ curve, bytes }) => [curve.label, bytes]),
    [
      ["job.py:6", [94]],
      ["3 other lines", [93 + 92 + 91]],
    ],
  );
});

test("a finding's line has a band however small it is, and the others fade", () => {
  const finding = { locations: [{ file: "/src/job.py", line: 9 }] } as Growth;
  const bright = lineBands(FRAMES, TEN_LINES, finding).filter(({ curve }) => !curve.isFaded);
  assert.deepEqual(
    bright.map(({ curve }) => curve.label),
    ["job.py:9"],
  );
});

test("a line that holds nearly all is split by what it calls", () => {
  const bands = lineBands(FRAMES, holding([site(1, 2), 60], [site(1, 3), 40]));
  assert.deepEqual(
    bands.map(({ curve }) => curve.label),
    ["job.py:1 › job.py:2", "job.py:1 › job.py:3"],
  );
});

test("a column shows the fullest slice in it", () => {
  const slices = { start_seconds: [1, 2.2, 2.4], highest_bytes: [10, 90, 10] };
  const changes = [
    [0, 10, 1],
    [0, 80, 1],
    [0, -80, -1],
  ];
  const spiky = history("tensor", { ...slices, changes }, [site(1)]);
  const gpu = memory(3.5, [steps("tensor", [1, 10], [2.2, 90], [2.4, 10])]);
  const figure = slicesFigure(gpu, spiky, lineBands(FRAMES, spiky));
  assert.deepEqual(heights(figure, [0, 0.5, 2, 3, 4, 5]), { "job.py:1": [0, 10, 90, 10, null] });
});

test("kinds that last lie lowest, and empty ones are left out", () => {
  const held: Record<string, number[]> = { activations: [5], parameters: [7] };
  const kinds = new Proxy(held, { get: (own, kind: string) => own[kind] ?? [0] });
  const bands = kindBands(history("tensor", { kinds }));
  assert.deepEqual(
    bands.map(({ curve }) => curve.label),
    ["parameters", "activations"],
  );
});
