// Draws what is not a curve: spans of growth, failures, peaks and ceilings.
import type uPlot from "uplot";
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

function drawOutskirts(surface: Surface, { axis }: Plot): void {
  const { context } = surface;
  const [first, last] = [surface.x(axis.counted.start), surface.x(axis.counted.end)];
  context.font = FONT;
  context.textAlign = "center";
  context.textBaseline = "top";
  context.fillStyle = colour("muted");
  for (const outskirt of axis.outskirts) {
    const x = surface.x(outskirt.x);
    const isClearOfTicks = x < first - 45 || x > last + 45;
    if (surface.shows(x) && isClearOfTicks) context.fillText(outskirt.label, x, surface.height + 5);
  }
}

function drawGrowth(surface: Surface, plot: Plot): void {
  const { context } = surface;
  const spans = plot.growth
    .map(({ label, start, end }) => ({
      label,
      left: Math.max(surface.x(start), 0),
      right: Math.min(surface.x(end), surface.width),
    }))
    .filter(({ left, right }) => left <= right);
  context.fillStyle = colour("bad");
  spans.forEach(({ left, right }, at) => {
    const above = spans.slice(0, at).filter((other) => other.left < right && left < other.right);
    context.fillRect(left, 5 * Math.min(above.length, 2) - 3, Math.max(right - left, 2), 3);
  });
  for (const { label, left, right } of spans) {
    surface.label(label, (left + right) / 2, -12, colour("bad"), "right");
  }
}

function drawFailures(surface: Surface, plot: Plot): void {
  const shown = plot.failures
    .map(({ label, x, survived }) => ({
      label,
      x: surface.x(x),
      tone: colour(survived ? "muted" : "bad"),
    }))
    .filter(({ x }) => surface.shows(x));
  // Dashed, since a spike often stands at the same place.
  for (const { x, tone } of shown) surface.line([x, -18], [x, surface.height], tone, [5, 3]);
  // A job can catch hundreds of errors, whose labels would cover the curves.
  const labelled = new Map(shown.map((failure) => [failure.label, failure]));
  for (const { label, x, tone } of labelled.values()) surface.label(label, x, -12, tone, "left");
}

function drawCeilings(surface: Surface, { ceilings }: Plot): void {
  for (const { label, bytes } of ceilings) {
    const y = surface.y(bytes);
    if (y >= 0) surface.line([0, y], [surface.width, y], colour("muted"), [2, 3]);
    const text = y >= 0 ? label : `↑ ${label}`;
    surface.label(text, 0, Math.max(y - 9, -12), colour("muted"), "right");
  }
}

function drawPeaks(surface: Surface, plot: Plot): void {
  const { context } = surface;
  for (const peak of plot.peaks) {
    const [x, y] = [surface.x(peak.x), surface.y(peak.bytes)];
    if (!surface.shows(x)) continue;
    context.beginPath();
    context.arc(x, y, 4, 0, 2 * Math.PI);
    context.fillStyle = colour("text");
    context.fill();
    surface.label(peak.label, x, y - 10, colour("text"), "left");
  }
}

export function drawMarks(chart: uPlot, plot: Plot): void {
  const surface = new Surface(chart);
  surface.paint(() => {
    for (const draw of [drawOutskirts, drawFailures, drawCeilings, drawGrowth, drawPeaks]) {
      draw(surface, plot);
    }
  });
}
