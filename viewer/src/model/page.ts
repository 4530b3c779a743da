// What the command puts into the page: its JSON, and what analyzer/output/page adds to that.
// `npm run types` generates the JSON's types from analyzer/output/schema.json.
import type * as Json from "../../generated/schema";
import type { Age, Kind, Layer, Owner, WorkKind } from "../../generated/schema";
import type { Detail } from "./detail";

export type * from "../../generated/schema";
export type Origin = Json.OriginFields;
export type Slot = Json.SlotFields;
export type ValueChange = Json.SettingChange & Partial<Json.PackageChange>;

export type Page = (ReportPage | DiffPage) & { labels: Labels };

export interface Label {
  name: string;
  meaning: string;
}

export interface Labels {
  layers: Record<Layer, Label>;
  kinds: Record<Kind, Label>;
  ages: Record<Age, Label>;
}

/** Its meaning and `missing_holder` are empty where there is nothing to say. */
export interface FindingLabels extends Label {
  /** It is more than advice. */
  alarm: boolean;
  /** What its lines did. */
  lines: string;
  missing_holder: string;
}

export type Place = Pick<Owner, "process_index" | "device">;

export interface ReportPage {
  kind: "report";
  run: Run;
  /** There is no finding, and no growth that may be one. */
  no_fault: boolean;
  comparison: GpuComparison | null;
}

export interface GpuComparison {
  gpus: Place[];
  idle: Place[];
  layer: Layer;
  in_layer: ComparedPeaks;
  /** With the cache, libraries and the context. */
  whole: ComparedPeaks;
}

/** `middle` and `odd` are places in `peaks`, which is in the order of `GpuComparison.gpus`. */
export interface ComparedPeaks {
  what: string;
  peaks: number[];
  middle: number;
  even: boolean;
  odd: number[];
}

export interface DiffPage {
  kind: "diff";
  diff: Diff;
  old: Run;
  new: Run;
}

export interface Run extends Detail {
  summary: Summary;
  timelines: Timeline[];
  work: WorkLane[];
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

/** Windows of kernels or copies, each from its first one's start to its last one's end. */
export interface WorkLane {
  process_index: number;
  device: number | null;
  kind: WorkKind;
  start_seconds: number[];
  end_seconds: number[];
  counts: number[];
  /** Summed over streams. */
  busy_seconds: number[];
  bytes: number[];
  /** The place in `names` of each window's longest kernel. */
  longest: (number | null)[];
  names: string[];
}

export type Growth = Json.Growth & { labels: FindingLabels };
export type Finding = Json.Finding & Growth;
export type FindingChange = Json.FindingChange & Growth;

export type Stage = "forward" | "backward" | "optimizer" | "none";

/** The iteration of a peak, or empty. Each point is the highest of some allocations in a row. */
export interface StepProfile {
  stages: Stage[];
  kinds: Partial<Record<Kind, number[]>>;
}

/** Where the page has no room for it, the profile is null and the lists are empty. */
export type Peak = Json.Peak & { profile: StepProfile | null };

export interface Device extends Json.Device {
  peak: Peak | null;
}

/** Long lists that are not shown are empty, as are the lines and holders of most failures. */
export interface Summary extends Json.Summary {
  devices: Device[];
  findings: Finding[];
  unclear_growth: Growth[];
}

export interface Diff extends Json.Diff {
  findings: FindingChange[];
}
