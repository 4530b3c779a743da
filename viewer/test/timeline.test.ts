import assert from "node:assert/strict";
import { test } from "node:test";
import { bytesAt, confined, envelopeBetween } from "../src/model/timeline";
import { steps, windows } from "./samples";

test("a column keeps a spike, however brief", () => {
  const timeline = steps("tensor", [1, 10], [2.5, 900], [2.500001, 10]);
  assert.deepEqual(envelopeBetween(timeline, 4, [0, 0.5, 2, 3, 4]), {
    least: [0, 0, 10, 10],
    greatest: [0, 10, 900, 10],
  });
});

test("nothing is known before a first reading, or after the process", () => {
  const { greatest } = envelopeBetween(steps("process", [1.5, 10]), 2.5, [0, 1, 2, 3, 4]);
  assert.deepEqual(greatest, [null, 10, 10, null]);
});

test("a window counts at its greatest, and at its last once it is over", () => {
  const timeline = windows("tensor", [1, 2, 5, 50, 20]);
  assert.deepEqual(
    [0.5, 1.5, 3].map((seconds) => bytesAt(timeline, seconds)),
    [0, 50, 20],
  );
});

test("a span is moved into its bounds before it is shortened", () => {
  const bounds = { start: 0, end: 10 };
  assert.deepEqual(confined({ start: 8, end: 12 }, bounds), { start: 6, end: 10 });
  assert.deepEqual(confined({ start: -1, end: 3 }, bounds), { start: 0, end: 4 });
  assert.deepEqual(confined({ start: 5, end: 50 }, bounds), bounds);
});
