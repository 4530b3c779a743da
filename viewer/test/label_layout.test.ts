import assert from "node:assert/strict";
import { test } from "node:test";
import { LabelLayout, TOP_ROW } from "../src/model/label_layout";

const level = (y: number) => ({ left: 0, right: 300, top: y - 1, bottom: y + 1 });

test("a label takes the side that it asks for, or else the one with room", () => {
  const layout = new LabelLayout(300);
  assert.equal(layout.place(50, 150, 0, "left").right, 143);
  assert.equal(layout.place(50, 150, 0, "left").left, 157);
  assert.equal(layout.place(50, 290, 50, "right").right, 283);
});

test("a label with room on neither side stays within the chart", () => {
  const { left, right } = new LabelLayout(300).place(200, 150, 0, "left");
  assert.deepEqual([left, right], [100, 300]);
});

test("a label that must give way does not land on a line", () => {
  const layout = new LabelLayout(300);
  layout.reserve(level(5));
  layout.place(200, 0, TOP_ROW, "right");
  assert.equal(layout.place(200, 0, TOP_ROW, "right").top, 6);
});

test("a label rises a little to clear a line", () => {
  const layout = new LabelLayout(300);
  layout.reserve(level(40));
  assert.equal(layout.place(100, 200, 35, "left").bottom, 39);
});

test("two close lines have their labels above and below them", () => {
  const layout = new LabelLayout(300);
  for (const y of [40, 45]) layout.reserve(level(y));
  const [upper, lower] = [40, 45].map((y) => layout.place(100, 0, y - 9, "right"));
  assert.deepEqual([upper?.bottom, lower?.top], [38, 46]);
});
