import assert from "node:assert/strict";
import { test } from "node:test";
import type { Timeline } from "../src/model/page";
import { layersFigure } from "../src/model/stacking/layers";
import { heights, history, memory, steps, windows } from "./samples";

/** `outside` is what other libraries held after each change of the driver's layer. */
function figureOf(reserved: Timeline, driver: Timeline, outside: number[]) {
  const slices = { start_seconds: driver.start_seconds, outside_cache_bytes: outside };
  const timelines = [{ ...reserved, layer: "tensor" as const }, reserved, driver];
  return layersFigure(memory(10, timelines, { histories: [history("driver", slices)] }));
}

test("each layer is drawn as what it adds", () => {
  const timelines = [
    steps("tensor", [1, 70]),
    steps("reserved", [1, 100]),
    steps("process", [1, 500]),
  ];
  const driver = steps("driver", [1, 164]);
  timelines.splice(2, 0, driver);
  assert.deepEqual(heights(layersFigure(memory(10, timelines)), [2, 3]), {
    tensor: [70],
    Cache: [30],
    "Other CUDA": [64],
    "Context and rest": [336],
  });
});

test("a segment that PyTorch has not counted yet is no other library's", () => {
  const figure = figureOf(
    steps("reserved", [4.5, 200]),
    steps("driver", [1, 64], [2.5, 264]),
    [64, 64],
  );
  assert.deepEqual(heights(figure, [2, 3, 4, 5])["Other CUDA"], [64, 64, 64]);
});

test("a coarse window of the cache does not hide another library", () => {
  const driver = steps("driver", [0.5, 64], [1, 164], [4, 264]);
  const figure = figureOf(windows("reserved", [1, 4, 100, 200, 200]), driver, [64, 64, 64]);
  assert.deepEqual(heights(figure, [2, 3])["Other CUDA"], [64]);
});

test("memory that passes from the cache to a library is not drawn twice", () => {
  const driver = steps("driver", [1, 500], [2.2, 0], [2.4, 500]);
  const figure = figureOf(steps("reserved", [1, 500], [2.2, 0]), driver, [0, 0, 500]);
  const { tensor, "Other CUDA": other } = heights(figure, [2, 3, 4]);
  assert.deepEqual({ tensor, other }, { tensor: [500, 0], other: [0, 500] });
});

test("there is no band for other libraries where they took nothing", () => {
  const figure = figureOf(steps("reserved", [2, 200]), steps("driver", [1, 200]), [0]);
  assert.deepEqual(
    figure.curves.map(({ label }) => label),
    ["tensor", "Cache"],
  );
});

test("the context does not shrink when the job allocates between two readings", () => {
  const gpu = memory(10, [steps("driver", [1, 100], [3, 400]), steps("process", [2, 600])]);
  assert.deepEqual(heights(layersFigure(gpu), [4, 5]), {
    "CUDA allocations": [400],
    "Context and rest": [500],
  });
});
