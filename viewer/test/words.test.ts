import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { durationText, listText, secondsText, shareText, sizeText } from "../src/model/words";

test("sizes are written as the command writes them", () => {
  const rows = readFileSync("../../tests/sizes.tsv", "utf8").trim().split("\n").slice(1);
  assert.ok(rows.length > 0);
  for (const [bytes, text] of rows.map((row) => row.split("\t"))) {
    assert.equal(sizeText(Number(bytes)), text);
  }
});

test("times have the digits that tell them apart", () => {
  assert.deepEqual(
    [1, 0.1, 0.002, 1e-9].map((step) => secondsText(1.23456789, step)),
    ["1 s", "1.2 s", "1.235 s", "1.234568 s"],
  );
  assert.deepEqual([1e-7, 2.5e-5, 0.25, 3].map(durationText), [
    "under 1 µs",
    "25 µs",
    "250 ms",
    "3 s",
  ]);
});

test("a small share is not rounded to nothing", () => {
  assert.deepEqual([shareText(1, 1000), shareText(0, 0), shareText(1, 3)], ["<1%", "0%", "33%"]);
});

test("a long list is cut and counted", () => {
  assert.equal(listText(["a", "b", "c"], 2), "a, b, and 1 more");
});
