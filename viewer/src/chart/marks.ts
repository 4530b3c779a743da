// Draws what is not a curve: spans of growth, failures, peaks and ceilings.
import type uPlot from "uplot";
import type { Plot, Sample } from "../model/plot";
import { Surface } from "./surface";
import { colour, FONT } from "./theme";

/** A slice is drawn at its fullest, so what lies above the true total is veiled. */
function drawVeil(surface: Surface, { slices }: Sample): void {
  if (!slices) return;
  const { context } = surface;
  const { greatest } = slices.total;
  const width = surface.width / greatest.length;
  context.beginPath();
  context.moveTo(0, 0);
  greatest.forEach((bytes, column) => {
    // Its neighbours leave a spike's outline alone.
    const most = Math.max(bytes ?? 0, greatest[column - 1] ?? 0, greatest[column + 1] ?? 0);
    const y = Math.max(Math.floor(surface.y(most)) - 1, 0);
    context.lineTo(column * width, y);
    context.lineTo((column + 1) * width, y);
  });
  context.lineTo(surface.width, 0);
  // Erased and not painted over, which would hide the grid.
  context.globalCompositeOperation = "destination-out";
  context.fillStyle = colour("text", 0.88);
  context.fill();
  context.globalCompositeOperation = "source-over";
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
  for (const { label, left, right } of spans) {
    context.fillRect(left, -3, Math.max(right - left, 2), 3);
    surface.label(label, left - 7, -12, colour("bad"), "right");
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
  for (const { label, x, tone } of shown) surface.label(label, x, -12, tone, "left");
}

function drawCeilings(surface: Surface, { ceilings }: Plot): void {
  for (const { label, bytes } of ceilings) {
    const y = surface.y(bytes);
    if (y >= 0) surface.line([0, y], [surface.width, y], colour("muted"), [2, 3]);
    const text = y >= 0 ? label : `↑ ${label}, far above this scale`;
    surface.label(text, 0, Math.max(y - 9, 9), colour("muted"), "right");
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

export function drawMarks(chart: uPlot, plot: Plot, sample: Sample): void {
  const surface = new Surface(chart);
  surface.paint(() => {
    drawVeil(surface, sample);
    for (const draw of [drawOutskirts, drawGrowth, drawFailures, drawCeilings, drawPeaks]) {
      draw(surface, plot);
    }
  });
}
