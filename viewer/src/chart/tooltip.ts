import { element } from "../dom";
import type { Curve, CurveStyle } from "../model/plot";
import type { Envelope } from "../model/timeline";
import { sizeText } from "../model/words";

export interface Sampled extends Envelope {
  curve: Curve;
}

// A spike is one column wide, which is too little to aim at.
export const REACH_COLUMNS = 3;

export function swatch(style: CurveStyle): HTMLElement {
  return element("span", { class: `swatch ${style}` });
}

/** The column near the pointer where the curves are highest; the pointer's own if they are level. */
export function columnNear(samples: Sampled[], pointer: number): number {
  const height = (column: number) =>
    samples.reduce((sum, { greatest }) => sum + (greatest[column] ?? 0), 0);
  let best = pointer;
  for (let column = pointer - REACH_COLUMNS; column <= pointer + REACH_COLUMNS; column++) {
    if (height(column) > height(best)) best = column;
  }
  return best;
}

function rangeText({ least, greatest }: Envelope, column: number): string {
  const [low, high] = [least[column] ?? null, greatest[column] ?? null];
  if (low === null || high === null) return "ended";
  return [...new Set([sizeText(low), sizeText(high)])].join(" to ");
}

export function tooltipRows(samples: Sampled[], column: number): HTMLElement[] {
  return samples.map((sampled) =>
    element(
      "div",
      {},
      swatch(sampled.curve.style),
      `${sampled.curve.label} `,
      element("b", {}, rangeText(sampled, column)),
    ),
  );
}
