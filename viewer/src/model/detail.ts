// What a page has beyond the summary. analyzer/output/page/ writes it.
import type { Frame, Kind, Layer } from "../../generated/schema";

export interface Detail {
  /** Shared by the run's processes. */
  frames: StackFrame[];
  stacks: Stacks;
  histories: History[];
  bands: Band[];
  paces: Pace[];
  segment_maps: SegmentMap[];
}

/** A native frame without a known line has its module as `file`, and may have no function. */
export interface StackFrame extends Frame {
  /** Null for the user's own code, or else a package, "Python" or a native module. */
  library: string | null;
}

/** A tree. A node's parent comes before it, and is -1 for an outermost frame. */
export interface Stacks {
  parents: number[];
  frames: number[];
}

/** All that one stack allocated in one phase. Indexes are -1 where there is nothing. */
export interface Site {
  /** Its innermost node. Native frames continue beneath Python's. */
  stack: number;
  /** The innermost frame of the user's, as in a finding's `locations`. */
  location: number;
  /** The library's frame beneath that which did the allocating. */
  inside: number;
  phase: string | null;
  /** Set, with no stack, where it stands for many: all that PyTorch reserved, or a line's "smaller stacks". */
  group: string | null;
}

/** Flat triples: a place in `sites`, bytes and blocks. */
export type Shares = number[];

/** What each site held in one layer: tensor, driver, pinned or imported. */
export interface History {
  process_index: number;
  device: number | null;
  layer: Layer;
  sites: Site[];
  slices: Slices;
  /** The layer's peak, the device's failures (four at most), and the end. */
  landmarks: Landmark[];
}

/**
 * A slice lasts until the next begins, and the last until the process ends. Each is known exactly at
 * the moment when it held the most, so a spike is never lost. Nothing was live before the first.
 */
export interface Slices {
  start_seconds: number[];
  highest_seconds: number[];
  highest_bytes: number[];
  /** Signed differences from the slice before. */
  changes: Shares[];
  /** Of tensors, if known. They add up to `highest_bytes`, but only at the peak is the split exact. */
  kinds: Record<Kind, number[]> | null;
  /** Of the driver's layer: the part of `highest_bytes` that is not PyTorch's tensors and cache. */
  outside_cache_bytes: number[] | null;
}

export interface Landmark {
  what: "peak" | "failure" | "end";
  /** Its place in the summary's `failures`. */
  failure: number | null;
  seconds: number;
  bytes: number;
  shares: Shares;
}

/** The calls of one phase. Phases nest. In a long job a span is many calls, with gaps between. */
export interface Band {
  process_index: number;
  name: string;
  category: string;
  start_seconds: number[];
  end_seconds: number[];
  calls: number[];
  busy_seconds: number[];
}

/** When iterations began, in rising order; in a long job, every so many. A process may have none. */
export interface Pace {
  process_index: number;
  /** What is counted, as a phrase: "iterations of the loop around job.py:12". */
  meaning: string;
  numbers: number[];
  seconds: number[];
  /** When the last iteration made its last allocation; an estimate, for a loop that is inferred. */
  end_seconds: number;
}

export interface SegmentMap {
  /** Its place in the summary's `failures`. */
  failure: number;
  /** The place in `histories` of the one whose `sites` the blocks name. */
  history: number;
  /** Why it did not serve the request. analyzer/results/free_space.h explains the words. */
  free_space: "kept-apart" | "short" | "full" | "scattered";
  /** In the order of their addresses. */
  segments: Segment[];
  /** The smallest, where there were too many to list. */
  left_out: { segments: number; bytes: number; free_bytes: number };
}

export interface Segment {
  bytes: number;
  /**
   * Flat runs of five, in order: offset, bytes, used bytes, blocks and site. A run of several small
   * blocks has the site of its largest, and its used bytes leave out the gaps between them.
   */
  blocks: number[];
}
