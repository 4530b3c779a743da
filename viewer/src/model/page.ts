// What the command puts into the page. analyzer/output/json.cpp writes it; only the fields that are
// shown are declared. Sizes are whole bytes, and what is not known is null.

export type Page = { kind: "report"; run: Run } | DiffPage;

export interface DiffPage {
  kind: "diff";
  diff: Diff;
  old: Run;
  new: Run;
}

export interface Run {
  summary: Summary;
  timelines: Timeline[];
}

export type Layer = "tensor" | "reserved" | "driver" | "pinned";

/** A device as one process sees it. Device null is the host. */
export interface Owner {
  process_index: number;
  pid: number;
  rank: number | null;
  device: number | null;
}

/**
 * Windows in order of time, each from its first change to its last. Live bytes are 0 before the
 * first window and stay at `last_bytes` until the next.
 */
export interface Timeline {
  process_index: number;
  device: number | null;
  layer: Layer;
  start_seconds: number[];
  end_seconds: number[];
  least_bytes: number[];
  greatest_bytes: number[];
  last_bytes: number[];
}

export interface Summary {
  processes: Process[];
  devices: Device[];
  failures: Failure[];
  findings: Finding[];
  /** Growth that is a leak only if its line is in a loop. */
  unclear_growth: Growth[];
}

export interface Process {
  pid: number;
  rank: number | null;
  host: string;
  command: string;
  ended: "exit" | "running" | "killed";
  simulated: boolean;
  trace: string;
  seconds: number;
  pinned: LayerSummary | null;
  notes: string[];
}

export interface Device extends Owner {
  name: string | null;
  capacity_bytes: number | null;
  tensor: LayerSummary | null;
  reserved: LayerSummary | null;
  driver: LayerSummary | null;
}

export interface LayerSummary {
  peak_bytes: number;
  peak_seconds: number;
  final_bytes: number;
  allocations: number | null;
  frees: number | null;
  lines_at_peak: Line[];
  lines_at_end: Line[];
}

export interface Frame {
  file: string;
  line: number | null;
  function: string | null;
  source: string | null;
}

export interface LibraryFrame extends Frame {
  /** Set for a native frame, whose file is a module. */
  offset: number | null;
  bytes: number;
}

/** The user's own line, and the library frames beneath it that did the allocating. */
export interface Origin {
  location: Frame | null;
  inside: LibraryFrame[];
}

export interface Line extends Origin {
  bytes: number;
  blocks: number;
}

export interface Failure extends Owner, Origin {
  seconds: number;
  requested_bytes: number;
  allocated_bytes: number;
  reserved_bytes: number;
  lines: Line[];
}

export interface Growth extends Owner {
  layer: Layer;
  bytes: number;
  start_seconds: number;
  end_seconds: number;
  locations: (Frame & { bytes: number })[];
  inside: LibraryFrame[];
}

export interface Finding extends Growth {
  verdict: "leak";
  bytes_per_iteration: number;
  iterations: number;
}

export type Change = "new" | "worse" | "same" | "better" | "gone";

/** What two runs can have in common: their pids differ, their ranks do not. */
export interface Slot {
  rank: number | null;
  device: number | null;
  layer: Layer;
}

export interface PeakChange extends Slot {
  old_bytes: number | null;
  new_bytes: number | null;
  regression: boolean;
}

export interface LineChange extends Slot, Origin {
  old_bytes_at_peak: number;
  new_bytes_at_peak: number;
}

export interface Diff {
  regression: boolean;
  reasons: string[];
  peaks: PeakChange[];
  findings: (Finding & { change: Change })[];
  sites: LineChange[];
}
