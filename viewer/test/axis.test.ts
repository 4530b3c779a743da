import assert from "node:assert/strict";
import { test } from "node:test";
import { carriedOver, timeAxis } from "../src/model/axis";
import type { Memory } from "../src/model/memories";
import { rulersOf } from "../src/model/memory_plot";
import { lengthOf } from "../src/model/timeline";
import { assertNear, failure, leaking, memory, steps } from "./samples";

function rulers(gpu: Memory) {
  const [iterations, time] = rulersOf(gpu, [gpu]);
  assert.ok(time);
  return { iterations, time };
}

test("time opens on the work where start-up takes most of the run", () => {
  const { opening, whole } = timeAxis({ active: { start: 90, end: 100 }, end: 100 }, "");
  assertNear(opening.start, 89.6);
  assert.deepEqual(whole, { start: 0, end: 101 });
});

test("a job without a loop has only time", () => {
  const gpu = memory(2, [steps("tensor", [1, 8])]);
  assert.deepEqual(
    rulersOf(gpu, [gpu]).map(({ label }) => label),
    ["Time"],
  );
});

test("the last iteration is as wide as the others, and ends at its failure", () => {
  const { clock } = rulers(leaking(100, 1, { failures: [failure(150)] })).iterations;
  assertNear(clock.at(100.5) - clock.at(99.5), 1);
  assertNear(clock.at(150), 101);
});

test("an iteration that failed at once takes little room", () => {
  const gpu = leaking(5, 1, { failures: [failure(6.5)] });
  assert.ok(gpu.pace);
  gpu.pace.numbers.push(6);
  gpu.pace.seconds.push(6);
  gpu.pace.end_seconds = 6;
  assertNear(rulers(gpu).iterations.clock.at(6.5), 6.1);
});

test("an idle end takes little room, and work after the loop takes its share", () => {
  const shareAfter = (gpu: Memory) => {
    const { whole } = rulers(gpu).iterations.axis;
    return (whole.end - 101) / lengthOf(whole);
  };
  const idle = leaking(100, 1);
  const changes = Array.from({ length: 200 }, (_, at): [number, number] => [at + 1.5, at]);
  const busy = memory(300, [steps("tensor", ...changes)], { pace: idle.pace });
  assert.ok(shareAfter(idle) < 0.04);
  assertNear(shareAfter(busy), 0.5, 0.05);
});

test("places outside the loop are named", () => {
  const { text } = rulers(leaking(100, 1)).iterations.axis;
  assert.deepEqual(
    [0.9, 100.9, 101].map((x) => text(x, 1)),
    ["set-up", "iteration 100", "the end"],
  );
});

test("a zoom keeps its stretch of the run on another ruler", () => {
  const { iterations, time } = rulers(leaking(100, 2));
  const { start, end } = carriedOver({ start: 10, end: 20 }, iterations, time);
  assertNear(start, 20);
  assertNear(end, 40);
  assert.equal(carriedOver(iterations.axis.opening, iterations, time), time.axis.opening);
});

test("a zoom that reaches past the run's end stays a zoom", () => {
  const { iterations, time } = rulers(leaking(100, 1));
  const span = carriedOver({ start: 90, end: time.axis.whole.end }, time, iterations);
  assertNear(span.start, 90);
  assertNear(span.end, iterations.axis.whole.end);
});
