// Which of a job's GPUs differ from the others, and how.
import { groups, max } from "d3-array";
import { layerOf, type Memory, peakOf, troublesOf } from "./memories";

// Ranks of a healthy job differ a little, by their batches and by what rank 0 logs.
const NOTABLE_SHARE = 0.1;
const NOTABLE_BYTES = 4 << 20;
// Of the largest difference. Beside that one, a much smaller difference is only a distraction.
const RIVAL_SHARE = 1 / 3;

export interface Measure {
  of: (gpu: Memory) => number;
  /** The GPU with the median, or the lower of the two in the middle. */
  middle: Memory;
  median: number;
  /** All are near the median. */
  isEven: boolean;
  /** Far from the median, and far more so than is usual in this job; the farthest first. */
  odd: Memory[];
}

export interface Comparison {
  /** Tensor peaks, unless no GPU had tensors. */
  tensors: Measure | undefined;
  /** Peaks with the cache, libraries and the context. */
  whole: Measure;
  /** GPUs that have the same troubles, the rarest first. */
  troubled: { troubles: string; gpus: Memory[] }[];
}

function middleOf(gpus: [Memory, ...Memory[]], of: Measure["of"]): Memory {
  return [...gpus].sort((one, other) => of(one) - of(other))[(gpus.length - 1) >> 1] ?? gpus[0];
}

function measure(gpus: [Memory, ...Memory[]], of: Measure["of"]): Measure {
  const middle = middleOf(gpus, of);
  const median = of(middle);
  const distance = (gpu: Memory) => Math.abs(of(gpu) - median);
  const farthest = max(gpus, distance) ?? 0;
  const notable = Math.max(NOTABLE_SHARE * median, NOTABLE_BYTES);
  // The more GPUs there are, the farther out chance alone puts some.
  const byChance = distance(middleOf(gpus, distance)) * (1 + Math.log2(gpus.length));
  const odd = gpus
    .filter((gpu) => distance(gpu) > Math.max(notable, byChance, RIVAL_SHARE * farthest))
    .sort((one, other) => distance(other) - distance(one));
  return { of, middle, median, isEven: farthest <= notable, odd };
}

export function troublesText(gpu: Memory): string {
  const hasCaught = gpu.failures.some(({ survived }) => survived);
  return [...troublesOf(gpu), ...(hasCaught ? ["caught out-of-memory error"] : [])].join(", ");
}

/** Nothing was allocated, though there may be a context. */
export function isIdle(gpu: Memory): boolean {
  return (
    !troublesText(gpu) && gpu.layers.every((one) => one.layer === "process" || one.peak_bytes === 0)
  );
}

export function compare(gpus: [Memory, ...Memory[]]): Comparison {
  const tensorPeak = (gpu: Memory) => layerOf(gpu, "tensor")?.peak_bytes ?? 0;
  return {
    tensors: gpus.some(tensorPeak) ? measure(gpus, tensorPeak) : undefined,
    whole: measure(gpus, peakOf),
    troubled: groups(gpus, troublesText)
      .flatMap(([troubles, own]) => (troubles ? { troubles, gpus: own } : []))
      .sort((one, other) => one.gpus.length - other.gpus.length),
  };
}
