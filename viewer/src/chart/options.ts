// uPlot's scales, axes, series and data for a plot. Each curve is two series: greatest, then least.
import uPlot from "uplot";
import type { Curve, Plot, Sampled } from "../model/plot";
import type { Values } from "../model/timeline";
import { sizeText } from "../model/words";
import { colour, FADED, FONT, tint } from "./theme";

export const AXIS_WIDTH = 72;
export const RIGHT_MARGIN = 24;

const BYTE_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);
const HEADROOM = 1.1;
// On average, in pixels.
const LETTER_WIDTH = 6.5;

// A ceiling far above the curves would flatten them.
function topOf(greatest: number | null, { ceilings }: Plot): number {
  const bytes = Math.max(greatest ?? 0, 1024);
  const near = ceilings.map((ceiling) => ceiling.bytes).filter((ceiling) => ceiling <= 2 * bytes);
  return HEADROOM * Math.max(bytes, ...near);
}

/** Bands are painted from the top down, each to the floor; then the lines. */
function inPaintingOrder<T>(items: T[], curveOf: (item: T) => Curve): T[] {
  const isBand = (item: T) => curveOf(item).shape === "band";
  return [...items.filter(isBand).reverse(), ...items.filter((item) => !isBand(item))];
}

// What came and went within a column, and so lies between its least and its greatest, is paler.
function seriesOf({ tone, shape, isFaded }: Curve): uPlot.Series[] {
  const shared = { paths: uPlot.paths.stepped?.({ align: 1 }), points: { show: false } };
  if (shape === "band") {
    const strength = isFaded ? FADED : 1;
    const solid = tint(tone, strength);
    // The outline keeps a spike of one column from being lost between its neighbours.
    return [
      { ...shared, width: 1, stroke: solid, fill: tint(tone, 0.55 * strength) },
      { ...shared, width: 0, fill: solid },
    ];
  }
  const dash = shape === "dashes" ? [6 * devicePixelRatio, 3 * devicePixelRatio] : [];
  const fill = shape === "line" ? colour(tone, 0.14) : undefined;
  return [
    { ...shared, width: 2, stroke: colour(tone), dash, fill },
    { ...shared, width: 0, fill },
  ];
}

export function dataOf(edges: number[], curves: Sampled[]): uPlot.AlignedData {
  let floor: Values = [];
  const stacked = curves.map((sampled) => {
    if (sampled.curve.shape !== "band") return sampled;
    const raise = (values: Values) =>
      values.map((bytes, column) => (bytes === null ? null : bytes + (floor[column] ?? 0)));
    const raised = { ...sampled, least: raise(sampled.least), greatest: raise(sampled.greatest) };
    floor = raised.greatest;
    return raised;
  });
  const series = inPaintingOrder(stacked, ({ curve }) => curve).flatMap(({ greatest, least }) => [
    greatest,
    least,
  ]);
  // A step is drawn from one point to the next, so the last column needs a right edge.
  return [edges, ...series.map((values) => [...values, values.at(-1)])];
}

export function optionsOf(plot: Plot, curves: Curve[]): Omit<uPlot.Options, "width" | "height"> {
  const { counted, steps, text } = plot.axis;
  const isCounted = (x: number) => x >= counted.start && x <= counted.end;
  const axis = {
    font: FONT,
    stroke: colour("muted"),
    grid: { stroke: colour("rule", 0.6), width: 1 },
    ticks: { show: false },
  };
  return {
    padding: [22, RIGHT_MARGIN, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    select: { show: false, left: 0, top: 0, width: 0, height: 0 },
    scales: {
      x: { time: false },
      y: { range: (_chart, _least, greatest) => [0, topOf(greatest, plot)] },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 90,
        incrs: steps,
        values: ({ scales }, ticks, _axis, space, step) =>
          ticks.map((x) => {
            const label = text(x, step);
            const room = (((scales.x?.max ?? x) - x) / step) * space + RIGHT_MARGIN;
            // A number that the edge cut off would be read as a smaller one.
            return isCounted(x) && (label.length * LETTER_WIDTH) / 2 <= room ? label : null;
          }),
      },
      {
        ...axis,
        size: AXIS_WIDTH,
        incrs: BYTE_STEPS,
        values: (_chart, ticks) => ticks.map(sizeText),
      },
    ],
    series: [{}, ...inPaintingOrder(curves, (curve) => curve).flatMap(seriesOf)],
  };
}
