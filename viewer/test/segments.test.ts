import assert from "node:assert/strict";
import { test } from "node:test";
import type { Detail, SegmentMap } from "../src/model/detail";
import { piecesOf, occupantsOf } from "../src/model/segments";
import { history, site } from "./samples";

const SITES = ["weights", "scores"].map((group) => ({ ...site(-1), group }));
const DETAIL: Detail = {
  frames: [],
  stacks: { parents: [], frames: [] },
  histories: [history("tensor", {}, SITES)],
  bands: [],
  paces: [],
  segment_maps: [],
};
const MAP = {
  history: 0,
  segments: [
    { bytes: 100, blocks: [0, 100, 100, 1, 0] },
    { bytes: 100, blocks: [10, 20, 20, 1, 0, 30, 30, 20, 2, 1] },
  ],
} as SegmentMap;

test("segments lie end to end, with their free pieces", () => {
  assert.deepEqual(
    piecesOf(DETAIL, MAP).map(({ start, bytes, line }) => [start, bytes, line]),
    [
      [0, 100, "weights"],
      [100, 10, null],
      [110, 20, "weights"],
      [130, 30, "scores"],
      [160, 40, null],
    ],
  );
});

test("a segment's free bytes are shared among its blocks", () => {
  assert.deepEqual(occupantsOf(piecesOf(DETAIL, MAP)), [
    { line: "weights", used: 120, stranded: 20 },
    { line: "scores", used: 20, stranded: 40 },
  ]);
});
