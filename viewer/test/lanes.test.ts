import assert from "node:assert/strict";
import { test } from "node:test";
import type { Band } from "../src/model/detail";
import type { WorkLane } from "../src/model/page";
import { phaseRowsOf } from "../src/model/phase_rows";
import { workColumnsOf } from "../src/model/work";

test("a phase lies above those that it calls, and they share a row in order", () => {
  const band = (name: string, start: number, end: number) =>
    ({ name, start_seconds: [start], end_seconds: [end] }) as Band;
  const rows = phaseRowsOf([band("eval", 5, 9), band("train", 0, 10), band("load", 1, 2)]);
  assert.deepEqual(
    rows.map((row) => row.map(({ name }) => name)),
    [["train"], ["load", "eval"]],
  );
});

test("a window's work is spread over the columns that it touches", () => {
  const lane = {
    start_seconds: [0.5],
    end_seconds: [2.5],
    busy_seconds: [1],
    counts: [4],
    bytes: [0],
    longest: [0],
    names: ["gemm"],
  } as WorkLane;
  const columns = [...workColumnsOf(lane, [0, 1, 2, 3, 4])];
  assert.deepEqual(
    columns.map(([column, { load, longest }]) => [column, load, longest]),
    [
      [0, 0.25, "gemm"],
      [1, 0.5, "gemm"],
      [2, 0.25, "gemm"],
    ],
  );
});
