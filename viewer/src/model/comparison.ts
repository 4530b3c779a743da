// Which of a job's GPUs differ from the others, and how.
import { groups } from "d3-array";
import { layerOf, type Memory, peakOf, troublesOf } from "./memories";

// Ranks of a healthy job differ a little, by their batches and by what rank 0 logs.
const NOTABLE_SHARE = 0.1;
const NOTABLE_BYTES = 4 << 20;

export interface Measure {
  of: (gpu: Memory) => number;
  /** The GPU with the median, or the lower of the two in the middle. */
  middle: Memory;
  median: number;
  /** Far from the median, the farthest first. */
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

function measure(gpus: [Memory, ...Memory[]], of: Measure["of"]): Measure {
  const middle =
    [...gpus].sort((one, other) => of(one) - of(other))[(gpus.length - 1) >> 1] ?? gpus[0];
  const median = of(middle);
  const distance = (gpu: Memory) => Math.abs(of(gpu) - median);
  const odd = gpus
    .filter((gpu) => distance(gpu) > Math.max(NOTABLE_SHARE * median, NOTABLE_BYTES))
    .sort((one, other) => distance(other) - distance(one));
  return { of, middle, median, odd };
}

export function troublesText(gpu: Memory): string {
  const hasCaught = gpu.failures.some(({ survived }) => survived);
  return [...troublesOf(gpu), ...(hasCaught ? ["caught out-of-memory error"] : [])].join(", ");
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
