// Draws what is not a curve: spans of growth, failures, peaks and ceilings.
import type uPlot from "uplot";
import { TOP_ROW } from "../model/label_layout";
import type { Plot, Sample } from "../model/plot";
import { Surface } from "./surface";
import { colour, FONT } from "./theme";

/** A slice is known at its fullest, so it is cut off at the true total. Lasts until the context is restored. */
export function clipToTotal(chart: uPlot, { slices }: Sample): void {
  if (!slices) return;
  const { left, top, width, height } = chart.bbox;
  const { greatest } = slices.total;
  const edge = (column: number) => left + (width * column) / greatest.length;
  const outline = new Path2D();
  outline.moveTo(left, top + height);
  greatest.forEach((bytes, column) => {
    // Its neighbours leave a spike's outline alone.
    const most = Math.max(bytes ?? 0, greatest[column - 1] ?? 0, greatest[column + 1] ?? 0);
    const y = Math.floor(chart.valToPos(most, "y", true)) - 1;
    outline.lineTo(edge(column), y);
    outline.lineTo(edge(column + 1), y);
  });
  outline.lineTo(left + width, top + height);
  chart.ctx.clip(outline);
}

function drawMarginLabels(surface: Surface, { axis }: Plot): void {
  const { context } = surface;
  const [first, last] = [surface.x(axis.counted.start), surface.x(axis.counted.end)];
  context.font = FONT;
  context.textAlign = "center";
  context.textBaseline = "top";
  context.fillStyle = colour("muted");
  for (const margin of axis.marginLabels) {
    const x = surface.x(margin.x);
    const isClearOfTicks = x < first - 45 || x > last + 45;
    if (surface.shows(x) && isClearOfTicks) context.fillText(margin.label, x, surface.height + 5);
  }
}

function shownGrowth(surface: Surface, plot: Plot) {
  return plot.growth
    .map(({ label, start, end }) => ({
      label,
      left: Math.max(surface.x(start), 0),
      right: Math.min(surface.x(end), surface.width),
    }))
    .filter(({ left, right }) => left <= right);
}

function drawGrowth(surface: Surface, plot: Plot): void {
  const spans = shownGrowth(surface, plot);
  spans.forEach(({ left, right }, at) => {
    const above = spans.slice(0, at).filter((other) => other.left < right && left < other.right);
    const top = 5 * Math.min(above.length, 2) - 3;
    surface.bar({ left, right: Math.max(right, left + 2), top, bottom: top + 3 }, colour("bad"));
  });
}

function shownFailures(surface: Surface, plot: Plot) {
  return plot.failures
    .map(({ label, x, survived }) => ({
      label,
      x: surface.x(x),
      tone: colour(survived ? "muted" : "bad"),
    }))
    .filter(({ x }) => surface.shows(x));
}

function drawFailures(surface: Surface, plot: Plot): void {
  // Dashed, since a spike often stands at the same place.
  for (const { x, tone } of shownFailures(surface, plot)) {
    surface.line([x, -18], [x, surface.height], tone, [5, 3]);
  }
}

function labelEvents(surface: Surface, plot: Plot): void {
  // A job can catch hundreds of errors, whose labels would cover the curves.
  const lastOfEach = <T extends { label: string }>(all: T[]) =>
    new Map(all.map((one) => [one.label, one])).values();
  for (const { label, x, tone } of lastOfEach(shownFailures(surface, plot))) {
    surface.label(label, x, TOP_ROW, tone, "left");
  }
  for (const { label, left, right } of lastOfEach(shownGrowth(surface, plot))) {
    surface.label(label, (left + right) / 2, TOP_ROW, colour("bad"), "right");
  }
}

function drawCeilings(surface: Surface, { ceilings }: Plot): void {
  const levels = ceilings.map(({ label, bytes }) => ({ label, y: surface.y(bytes) }));
  for (const { y } of levels) if (y >= 0) surface.level(y, colour("muted"));
  for (const { label, y } of levels) {
    surface.label(
      y >= 0 ? label : `↑ ${label}`,
      0,
      Math.max(y - 9, TOP_ROW),
      colour("muted"),
      "right",
    );
  }
}

function shownPeaks(surface: Surface, plot: Plot) {
  return plot.peaks
    .map(({ label, x, bytes }) => ({ label, x: surface.x(x), y: surface.y(bytes) }))
    .filter(({ x }) => surface.shows(x));
}

function drawPeaks(surface: Surface, plot: Plot): void {
  for (const { x, y } of shownPeaks(surface, plot)) surface.dot(x, y, colour("text"));
}

function labelPeaks(surface: Surface, plot: Plot): void {
  for (const { label, x, y } of shownPeaks(surface, plot)) {
    surface.label(label, x, y - 11, colour("text"), "left");
  }
}

export function drawMarks(chart: uPlot, plot: Plot): void {
  const surface = new Surface(chart);
  surface.paint(() => {
    for (const draw of [drawMarginLabels, drawGrowth, drawFailures, drawPeaks]) draw(surface, plot);
    // Only its height ties a ceiling's label to its line, so those labels choose their places first.
    for (const draw of [drawCeilings, labelEvents, labelPeaks]) draw(surface, plot);
  });
}
