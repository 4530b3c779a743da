import assert from "node:assert/strict";
import { test } from "node:test";
import type { Memory } from "../src/model/memories";
import { overIterations, overTime, sideOf, zoomCarriedOver } from "../src/model/overlay_plot";
import { assertNear, heights, leaking, memory, steps } from "./samples";

function plotsOf(after: Memory, before: Memory) {
  const sides = [...sideOf("new", after, "tensor"), ...sideOf("old", before, "tensor")];
  return { time: overTime(sides, "tensor"), iterations: overIterations(sides, "tensor") };
}

test("runs of different speeds meet at each iteration, and the shorter one stops", () => {
  const { iterations } = plotsOf(leaking(50, 1), leaking(100, 3));
  assert.ok(iterations);
  assert.deepEqual(heights(iterations, [20.7, 20.8]), { "New run": [20], "Old run": [20] });
  assert.deepEqual(heights(iterations, [60.7, 60.8]), { "New run": [null], "Old run": [60] });
});

test("over time, the runs are aligned at their first allocations", () => {
  const startingAt = (at: number) => memory(at + 5, [steps("tensor", [at, 1], [at + 2, 9])]);
  const { time, iterations } = plotsOf(startingAt(1), startingAt(30));
  assert.deepEqual(heights(time, [1, 1.5, 2.5]), { "New run": [1, 9], "Old run": [1, 9] });
  assert.equal(iterations, null);
});

test("a run without the layer is left out", () => {
  assert.deepEqual(sideOf("old", leaking(5, 1), "pinned"), []);
});

test("a zoom follows the new run, or the old one where the new had ended", () => {
  const { time, iterations } = plotsOf(leaking(50, 1), leaking(100, 3));
  assert.ok(iterations);
  assertNear(zoomCarriedOver({ start: 11.5, end: 21.5 }, iterations, time).end, 20);
  assertNear(zoomCarriedOver({ start: 71.5, end: 81.5 }, iterations, time).end, 240);
});
