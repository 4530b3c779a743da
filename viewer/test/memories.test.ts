import assert from "node:assert/strict";
import { test } from "node:test";
import { comparisonOf } from "../src/model/comparison";
import { memoryIn, peakOf, troubledFirst } from "../src/model/memories";
import { failure, memory, steps } from "./samples";

const holding = (device: number, bytes: number, ...failures: ReturnType<typeof failure>[]) =>
  memory(2, [steps("tensor", [1, bytes])], { device, failures });

test("another process's memory is no part of the peak", () => {
  assert.equal(peakOf(memory(2, [steps("driver", [1, 5]), steps("imported", [1, 50])])), 5);
});

test("a fatal failure is a trouble, and one that was caught is not", () => {
  const gpus = [holding(0, 1, failure(1, { survived: true })), holding(1, 1, failure(1))];
  assert.deepEqual(
    troubledFirst(gpus).map(({ device }) => device),
    [1, 0],
  );
});

test("of the processes on a device, the largest stands for them", () => {
  const gpus = [holding(0, 5), holding(0, 9), holding(1, 20)];
  assert.equal(memoryIn(gpus, { rank: null, device: 0, layer: "tensor" }), gpus[1]);
});

test("a comparison names its GPUs, with the rarest trouble first", () => {
  const caught = failure(1, { survived: true });
  const gpus = [holding(0, 5, caught), holding(1, 6, caught), holding(2, 90, failure(1))];
  const peaks = { what: "tensors", peaks: [5, 6, 90], middle: 1, even: false, odd: [2] };
  const given = { gpus, idle: [], layer: "tensor" as const, in_layer: peaks, whole: peaks };
  const { inLayer, troubled } = comparisonOf(given, gpus);
  assert.deepEqual([inLayer.median, inLayer.odd], [6, [gpus[2]]]);
  assert.deepEqual(
    troubled.map(({ troubles }) => troubles),
    ["out of memory", "caught out-of-memory error"],
  );
});
