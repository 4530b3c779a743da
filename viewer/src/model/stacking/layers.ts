// The layers contain each other, so each is drawn as what it adds to the one inside it.
import { layerOf, limitOf, type Memory } from "../memories";
import type { Layer, Timeline } from "../page";
import type { Curve, Figure, Sampled } from "../plot";
import { bytesAt, type Envelope, envelopeBetween, type Values } from "../timeline";
import { layerLabel } from "../words";

const band = (label: string, about: string, tone: Curve["tone"]): Curve => ({
  label,
  about,
  tone,
  shape: "band",
});

function ownWords(layer: Layer, tone: Curve["tone"], shape: Curve["shape"]): Curve {
  return { label: layerLabel(layer).name, about: layerLabel(layer).meaning, tone, shape };
}

/** It would flatten a small job, or seem to break a limit of the job's own that it does not count against. */
function isContextInTheWay(memory: Memory, driver: number, process: number): boolean {
  if (driver === 0 || memory.findings.some(({ layer }) => layer === "process")) return false;
  const hasRoom = (memory.capacity ?? 0) > 2 * process;
  return process > 4 * driver || (hasRoom && process > (limitOf(memory) ?? Infinity));
}

function curveOf(memory: Memory, layer: Layer): Curve {
  const peak = (name: Layer) => layerOf(memory, name)?.peak_bytes ?? 0;
  switch (layer) {
    case "tensor":
    case "pinned":
      return ownWords(layer, "series-0", "band");
    case "reserved":
      return band("Cache", "taken by PyTorch and kept for reuse, with no tensor in it", "series-1");
    case "driver":
      return peak("tensor") > 0
        ? band("Other CUDA", "taken from CUDA by other libraries, such as NCCL", "series-3")
        : band("CUDA allocations", "all that was taken from CUDA", "series-0");
    case "process":
      return {
        ...band("Context and rest", "all else that nvidia-smi shows; sampled", "series-other"),
        startsHidden: isContextInTheWay(memory, peak("driver"), peak("process")),
      };
    case "imported":
      return ownWords(layer, "series-2", "dashes");
    case "resident":
      return ownWords(layer, "series-3", "line");
  }
}

/**
 * NVML is read only now and then, so what it shows beyond the driver's memory is taken at each reading.
 * Taken at other times, it would shrink whenever the job allocates.
 */
function beyond(process: Timeline, driver: Timeline | undefined): Timeline {
  const bytes = process.end_seconds.map((seconds, window) =>
    Math.max((process.last_bytes[window] ?? 0) - (driver ? bytesAt(driver, seconds) : 0), 0),
  );
  return { ...process, least_bytes: bytes, greatest_bytes: bytes, last_bytes: bytes };
}

/**
 * What other libraries held, as far as the driver's history tells. A slice is known at one moment, so its
 * least is that of its neighbours too.
 */
function outsideCache({ histories }: Memory): Timeline | undefined {
  const history = histories.find(({ slices }) => slices.outside_cache_bytes);
  if (!history?.slices.outside_cache_bytes) return undefined;
  const { start_seconds, outside_cache_bytes: bytes } = history.slices;
  return {
    ...history,
    start_seconds,
    end_seconds: start_seconds.map((start, slice) => start_seconds[slice + 1] ?? start),
    least_bytes: bytes.map((own, slice) =>
      Math.min(bytes[slice - 1] ?? 0, own, bytes[slice + 1] ?? own),
    ),
    greatest_bytes: bytes,
    last_bytes: bytes,
  };
}

/**
 * Two layers do not change at the same moment, and their windows do not line up, so their difference is
 * kept within what is known of it.
 */
function added(outer: Values, inner: Values, known?: Envelope): Values {
  return outer.map((bytes, column) => {
    if (bytes === null) return null;
    const [least, most] = [known?.least[column] ?? 0, known?.greatest[column] ?? Infinity];
    return Math.min(Math.max(bytes - (inner[column] ?? 0), least), most);
  });
}

export function layersFigure(memory: Memory): Figure {
  const driver = layerOf(memory, "driver")?.timeline;
  const parts = memory.layers.flatMap(({ layer, timeline }) => {
    const known =
      layer === "driver" && layerOf(memory, "reserved") ? outsideCache(memory) : undefined;
    if (!timeline || known?.greatest_bytes.every((bytes) => bytes === 0)) return [];
    const own = layer === "process" ? beyond(timeline, driver) : timeline;
    return [{ layer, timeline: own, known, curve: curveOf(memory, layer) }];
  });
  const sample = (edges: number[]) => {
    const envelopeOf = (timeline: Timeline) =>
      envelopeBetween(timeline, memory.process.seconds, edges);
    let inner: Values | undefined;
    const curves = parts.map(({ layer, timeline, known, curve }): Sampled => {
      const envelope = envelopeOf(timeline);
      if (curve.shape !== "band" || layer === "process") return { curve, ...envelope };
      const below = inner;
      inner = envelope.greatest.map(
        (bytes, column) => bytes && Math.max(bytes, below?.[column] ?? 0),
      );
      if (!below) return { curve, ...envelope };
      const bytes = added(envelope.greatest, below, known && envelopeOf(known));
      return { curve, least: bytes, greatest: bytes };
    });
    return { curves };
  };
  return { curves: parts.map(({ curve }) => curve), sample };
}
