// A canvas cannot use CSS, so the chart reads its colours from the variables of style.css.
import type { CurveStyle } from "../model/plot";

export const DARK_SCHEME = matchMedia("(prefers-color-scheme: dark)");

export const FONT = "12px system-ui, sans-serif";

// Curves often coincide, and colour alone must not be what tells them apart.
export const STROKES: Record<CurveStyle, { width: number; dash: number[]; isFilled: boolean }> = {
  tensor: { width: 1.5, dash: [], isFilled: true },
  reserved: { width: 1.5, dash: [5, 3], isFilled: false },
  driver: { width: 4, dash: [], isFilled: false },
  process: { width: 1.5, dash: [1, 2], isFilled: false },
  imported: { width: 1.5, dash: [8, 3, 2, 3], isFilled: false },
  resident: { width: 1.5, dash: [1, 2], isFilled: false },
  pinned: { width: 1.5, dash: [], isFilled: true },
  old: { width: 1.5, dash: [5, 3], isFilled: false },
  new: { width: 1.5, dash: [], isFilled: true },
};

type ColourName = CurveStyle | "text" | "muted" | "rule" | "surface" | "bad" | "work";

export function colour(name: ColourName, opacity = 1): string {
  const value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  // The minifier shortens #ffffff to #fff.
  const long = value.length === 4 ? value.replace(/\w/g, "$&$&") : value;
  const alpha = Math.round(opacity * 255).toString(16);
  return long + alpha.padStart(2, "0");
}
