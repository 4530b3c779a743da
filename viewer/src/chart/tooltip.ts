// The figures of one column of a chart.
import { sum } from "d3-array";
import { type Child, element } from "../dom";
import type { Sample } from "../model/plot";
import type { Envelope } from "../model/timeline";
import { secondsText, sizeText } from "../model/words";
import { swatch } from "./legend";

// A spike is one column wide, which is too little to aim at.
export const REACH_COLUMNS = 3;

/** The column near the pointer where the curves are highest; the pointer's own if they are level. */
export function columnNear({ curves, slices }: Sample, pointer: number): number {
  // A spike in the tensors that the cache takes up leaves the total as it was.
  const heights = slices ? [slices.total] : [...curves, ...curves.slice(0, 1)];
  const height = (column: number) => sum(heights, ({ greatest }) => greatest[column]);
  let best = pointer;
  for (let column = pointer - REACH_COLUMNS; column <= pointer + REACH_COLUMNS; column++) {
    if (height(column) > height(best)) best = column;
  }
  return best;
}

function rangeText({ least, greatest }: Envelope, column: number): string {
  const [low, high] = [least[column] ?? null, greatest[column] ?? null];
  if (low === null || high === null) return "–";
  return [...new Set([sizeText(low), sizeText(high)])].join(" to ");
}

function row(figure: string, ...name: Child[]): HTMLElement {
  const value = element("b", {}, figure);
  return element("div", { class: "reading" }, element("span", {}, ...name), " ", value);
}

export function tooltipRows({ curves, slices }: Sample, column: number, step: number): Child[] {
  const bands = curves.filter(({ curve }) => curve.shape === "band").reverse();
  const lines = curves.filter(({ curve }) => curve.shape !== "band");
  const rows = [...lines, ...bands].map((sampled) => {
    const { curve } = sampled;
    return row(rangeText(sampled, column), swatch(curve), element("bdi", {}, curve.label));
  });
  if (!slices) {
    const total = sizeText(sum(bands, ({ greatest }) => greatest[column]));
    return [...rows, bands.length > 1 && row(total, "Together, at most")];
  }
  const seconds = slices.seconds[column] ?? null;
  const moment = seconds !== null && `At the fullest moment nearby, ${secondsText(seconds, step)}:`;
  return [
    row(rangeText(slices.total, column), "In use"),
    element("div", { class: "muted" }, moment),
    ...rows,
  ];
}
