import assert from "node:assert/strict";
import { test } from "node:test";
import type { Stage, StepProfile } from "../src/model/page";
import { pointAt, sizeTicks, stepOf } from "../src/model/step";
import "./samples";

function laidOut(stages: Stage[], kinds: StepProfile["kinds"] = {}) {
  const step = stepOf({ stages, kinds });
  assert.ok(step);
  return step;
}

test("a trace with no iteration, or no stage, has no step", () => {
  assert.equal(stepOf({ stages: ["none"], kinds: { other: [1] } }), undefined);
  assert.equal(stepOf({ stages: [], kinds: {} }), undefined);
});

test("the peak is that of all kinds together, and a kind too thin to see still counts", () => {
  const { bands, totals, peak } = laidOut(["forward", "forward", "backward"], {
    activations: [0, 5000, 4000],
    kv_cache: [0, 0, 2000],
    inputs: [1, 1, 1],
    parameters: [1000, 1000, 1000],
  });
  assert.deepEqual(
    bands.map(({ curve }) => curve.label),
    ["parameters", "kv_cache", "activations"],
  );
  assert.deepEqual([totals, peak], [[1001, 6001, 7001], 2]);
});

test("a stage of one point has room for its name, and a nameless one gets none", () => {
  const { spans, edges } = laidOut([...Array<Stage>(98).fill("forward"), "optimizer", "none"]);
  assert.deepEqual(
    spans.map(({ stage, start, end }) => [stage, Math.round(100 * (end - start))]),
    [
      ["forward", 79],
      ["optimizer", 20],
      ["none", 1],
    ],
  );
  assert.equal(edges.length, 101);
  assert.equal(edges[98], spans[1]?.start);
});

test("a place outside the step is its nearest point", () => {
  const step = laidOut(["forward", "forward", "backward", "backward"]);
  assert.deepEqual(
    [-1, 0, 0.3, 0.5, 1, 2].map((place) => pointAt(step, place)),
    [0, 0, 1, 2, 3, 3],
  );
});

test("ticks are round in binary units, and none is above the peak", () => {
  assert.deepEqual(sizeTicks(4300), [0, 1024, 2048, 3072, 4096]);
  assert.deepEqual(sizeTicks(5200), [0, 2048, 4096]);
  assert.deepEqual(sizeTicks(0), [0]);
});
