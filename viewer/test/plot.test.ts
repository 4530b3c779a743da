import assert from "node:assert/strict";
import { test } from "node:test";
import { ceilingsOf, extentOf } from "../src/model/plot";
import { failure, memory, steps } from "./samples";

test("a job's limit is a ceiling only where it differs from the capacity", () => {
  const labels = (limit_bytes: number) => {
    const gpu = memory(2, [], { capacity: 4096, failures: [failure(1, { limit_bytes })] });
    return ceilingsOf(gpu).map(({ label }) => label);
  };
  assert.deepEqual(labels(4096), ["GPU's capacity 4.00 KiB"]);
  assert.deepEqual(labels(1024), [
    "GPU's capacity 4.00 KiB",
    "limit for tensors and cache 1.00 KiB",
  ]);
});

test("a failure is part of the work, and a reading is not", () => {
  const timelines = [steps("tensor", [2, 1], [3, 2]), steps("process", [1, 5], [9, 5])];
  assert.deepEqual(extentOf([memory(10, timelines, { failures: [failure(4)] })]), {
    active: { start: 2, end: 4 },
    end: 10,
    changes: [2, 3, 4],
  });
});
