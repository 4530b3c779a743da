// Bands that are known at the fullest moment of each slice of a history.
import { pairs } from "d3-array";
import type { History } from "../detail";
import { layerOf, type Memory } from "../memories";
import type { Kind } from "../page";
import type { Curve, Figure } from "../plot";
import { envelopeBetween, placeIn } from "../timeline";
import { kindLabel } from "../words";

export interface SlicedBand {
  curve: Curve;
  /** In each slice. */
  bytes: number[];
}

/** The fullest slice that lies between two times, or -1 before the first. */
function fullestSlice({ slices }: History, from: number, to: number): number {
  const height = (slice: number) => slices.highest_bytes[slice] ?? 0;
  let best = placeIn(slices.start_seconds, from);
  for (let slice = best + 1; (slices.start_seconds[slice] ?? to) < to; slice++) {
    if (height(slice) > height(best)) best = slice;
  }
  return best;
}

export function slicesFigure(memory: Memory, history: History, bands: SlicedBand[]): Figure {
  const timeline = layerOf(memory, history.layer)?.timeline;
  const end = Math.max(memory.process.seconds, history.slices.start_seconds.at(-1) ?? 0);
  const sample = (edges: number[]) => {
    const slices = pairs(edges, (from, to) =>
      from > end ? null : fullestSlice(history, from, to),
    );
    const curves = bands.map(({ curve, bytes }) => {
      const values = slices.map((slice) => (slice === null ? null : (bytes[slice] ?? 0)));
      return { curve, least: values, greatest: values };
    });
    const seconds = slices.map((slice) => history.slices.highest_seconds[slice ?? -1] ?? null);
    return {
      curves,
      slices: timeline && { seconds, total: envelopeBetween(timeline, end, edges) },
    };
  };
  return { curves: bands.map(({ curve }) => curve), sample };
}

// What lasts lies beneath what comes and goes. A kind has the same colour in every report.
const KIND_TONES: [Kind, number][] = [
  ["parameters", 0],
  ["buffers", 7],
  ["workspace", 6],
  ["optimizer", 2],
  ["gradients", 4],
  ["other", 5],
  ["inputs", 3],
  ["kv_cache", 8],
  ["activations", 1],
];

export function bandsOfKinds(kinds: Partial<Record<Kind, number[]>>): SlicedBand[] {
  return KIND_TONES.flatMap(([kind, tone]) => {
    const bytes = kinds[kind];
    if (!bytes?.some((one) => one > 0)) return [];
    const { name, meaning } = kindLabel(kind);
    const curve: Curve = { label: name, about: meaning, tone: `series-${tone}`, shape: "band" };
    return [{ curve, bytes }];
  });
}

export function kindBands({ slices }: History): SlicedBand[] {
  return bandsOfKinds(slices.kinds ?? {});
}
