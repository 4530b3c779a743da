// A canvas cannot use CSS, so the chart reads its colours from the variables of style.css.
import type { Tone } from "../model/plot";

export const DARK_SCHEME = matchMedia("(prefers-color-scheme: dark)");

export const FONT = "12px system-ui, sans-serif";
export const FADED = 0.3;

type ColourName = Tone | "muted" | "rule" | "surface" | "bad" | "phase";

function channels(name: ColourName): number[] {
  const value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  // The minifier shortens #ffffff to #fff.
  const long = value.length === 4 ? value.replace(/\w/g, "$&$&") : value;
  return [1, 3, 5].map((at) => parseInt(long.slice(at, at + 2), 16));
}

export function colour(name: ColourName, opacity = 1): string {
  return `rgba(${channels(name).join()},${opacity})`;
}

/** Paler and yet opaque, since each band is painted over those above it. */
export function tint(name: ColourName, strength: number): string {
  const ground = channels("surface");
  const mix = (own: number, at: number) => strength * own + (1 - strength) * (ground[at] ?? 0);
  return `rgb(${channels(name).map(mix).map(Math.round).join()})`;
}
