import assert from "node:assert/strict";
import { test } from "node:test";
import { evidenceOf, fullestMoment } from "../src/model/evidence";
import type { Finding } from "../src/model/page";
import { failure, history, leaking } from "./samples";

function finding(verdict: Finding["verdict"], start_seconds: number, end_seconds: number) {
  return { verdict, layer: "tensor", start_seconds, end_seconds } as Finding;
}

test("a leak is shown up to the failure that it led to", () => {
  const gpu = leaking(10, 1, { failures: [failure(5, { survived: true }), failure(12)] });
  assert.deepEqual(evidenceOf(gpu, finding("leak", 2, 10)), {
    choice: { start: 2, end: 10 },
    view: { start: 2, end: 12 },
  });
});

test("a spike is shown among its neighbours", () => {
  const { view } = evidenceOf(leaking(100, 1), finding("spike", 50.5, 50.6));
  assert.deepEqual(view, { start: 35.5, end: 65.5 });
});

test("a finding without a time is inspected at the peak", () => {
  const { choice } = evidenceOf(leaking(10, 1), finding("fragmentation", 0, 0));
  assert.deepEqual(choice, { start: 10.5, end: 10.5 });
});

test("a pixel stands for its fullest moment, or for its middle if none is known", () => {
  const known = history("tensor", { start_seconds: [1, 2, 3], highest_bytes: [5, 9, 7] });
  assert.equal(fullestMoment(known, { start: 0.5, end: 3.1 }), 2);
  assert.equal(fullestMoment(known, { start: 4, end: 5 }), 4.5);
});
