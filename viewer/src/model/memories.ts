// Regroups a run's flat lists by the memory that they are about.
import { group, rollup, sort } from "d3-array";
import { isLoop } from "./axis";
import type { Band, History, Pace } from "./detail";
import type {
  Failure,
  Finding,
  KindPart,
  Kinds,
  Layer,
  LayerSummary,
  Owner,
  Peak,
  Place,
  Process,
  Run,
  Slot,
  Sum,
  Summary,
  Timeline,
  WorkLane,
} from "./page";
import { deviceText } from "./words";

export interface MemoryLayer extends LayerSummary {
  layer: Layer;
  /** Missing where nothing was ever allocated. */
  timeline: Timeline | undefined;
}

/** One process's use of one GPU, or of the host's memory. */
export interface Memory extends Owner {
  process: Process;
  title: string;
  model: string | null;
  capacity: number | null;
  /** Innermost first: tensors, then what contains them. */
  layers: MemoryLayer[];
  peak: Peak | null;
  /** Of the tensors at their peak. */
  kinds: Kinds | null;
  parts: KindPart[];
  sums: { name: string; sum: Sum }[];
  work: WorkLane[];
  /** In the order of the layers. */
  histories: History[];
  /** Of its process. */
  bands: Band[];
  pace: Pace | undefined;
  /** With those that another device stands for. */
  findings: Finding[];
  failures: Failure[];
}

const LAYERS: Layer[] = [
  "tensor",
  "reserved",
  "driver",
  "process",
  "imported",
  "pinned",
  "resident",
];

export function isSameOwner(one: Owner, other: Place): boolean {
  return one.process_index === other.process_index && one.device === other.device;
}

const rankCounts = new WeakMap<Summary, Map<number | null, number>>();

/** Names the process too, where the rank does not tell it from the others. */
export function ownerText(summary: Summary, owner: Owner): string {
  const counts =
    rankCounts.get(summary) ??
    rollup(
      summary.processes,
      (all) => all.length,
      ({ rank }) => rank,
    );
  rankCounts.set(summary, counts);
  const isShared = (counts.get(owner.rank) ?? 0) > 1;
  return deviceText(owner) + (isShared ? ` (pid ${owner.pid})` : "");
}

/** For a layer of which the summary says nothing. */
function totalsOf({ greatest_bytes, start_seconds, last_bytes }: Timeline): LayerSummary {
  const peak = Math.max(...greatest_bytes);
  return {
    peak_bytes: peak,
    peak_seconds: start_seconds[greatest_bytes.indexOf(peak)] ?? 0,
    final_bytes: last_bytes.at(-1) ?? 0,
    allocations: null,
    frees: null,
    libraries: [],
    lines_at_peak: [],
    lines_at_end: [],
  };
}

/** A search for each of a thousand ranks would take seconds. */
export function byPlace<T extends Place>(items: T[]): (place: Place) => T[] {
  const index = group(
    items,
    (item) => item.process_index,
    (item) => item.device,
  );
  return ({ process_index, device }) => index.get(process_index)?.get(device) ?? [];
}

function indexOf({ summary, timelines, work, histories, bands, paces }: Run) {
  const owners = summary.findings.flatMap((finding) =>
    [finding, ...finding.also_on].map(({ process_index, device }) => ({
      process_index,
      device,
      finding,
    })),
  );
  return {
    timelines: byPlace(timelines),
    work: byPlace(work),
    histories: byPlace(histories),
    failures: byPlace(summary.failures),
    findings: byPlace(owners),
    devices: group(summary.devices, (device) => device.process_index),
    bands: group(bands, (band) => band.process_index),
    paces: group(paces.filter(isLoop), (pace) => pace.process_index),
  };
}

function ramOf({ host_memory }: Process): number | null {
  const reading = host_memory?.latest;
  return reading ? Math.min(reading.total_bytes, reading.cgroup_limit_bytes ?? Infinity) : null;
}

export function memoriesOf(run: Run): Memory[] {
  const index = indexOf(run);
  const memoryOf = (
    process: Process,
    owner: Owner,
    layers: Partial<Record<Layer, LayerSummary | null>>,
  ) => ({
    ...owner,
    process,
    title: ownerText(run.summary, owner),
    layers: LAYERS.flatMap((layer) => {
      const timeline = index.timelines(owner).find((one) => one.layer === layer);
      const totals = layers[layer] ?? (timeline && totalsOf(timeline));
      return totals ? [{ ...totals, layer, timeline }] : [];
    }),
    work: index.work(owner),
    histories: sort(index.histories(owner), ({ layer }) => LAYERS.indexOf(layer)),
    bands: index.bands.get(owner.process_index) ?? [],
    pace: index.paces.get(owner.process_index)?.[0],
    findings: index.findings(owner).map(({ finding }) => finding),
    failures: index.failures(owner),
  });
  const gpus: Memory[] = [];
  const hosts: Memory[] = [];
  run.summary.processes.forEach((process, process_index) => {
    const host = { process_index, pid: process.pid, rank: process.rank, device: null };
    for (const gpu of index.devices.get(process_index) ?? []) {
      gpus.push({
        ...memoryOf(process, { ...host, device: gpu.device }, gpu),
        model: gpu.name,
        capacity: gpu.capacity_bytes,
        peak: gpu.peak,
        kinds: gpu.kinds_at_peak,
        parts: gpu.parts_at_peak,
        sums: [
          ...(gpu.sum_at_peak ? [{ name: "At its highest", sum: gpu.sum_at_peak }] : []),
          ...(gpu.sum_at_end ? [{ name: "At the end", sum: gpu.sum_at_end }] : []),
        ],
      });
    }
    const memory = memoryOf(process, host, {
      pinned: process.pinned?.peak_bytes ? process.pinned : null,
    });
    if (memory.layers.length > 0) {
      hosts.push({
        ...memory,
        model: null,
        capacity: ramOf(process),
        peak: null,
        kinds: null,
        parts: [],
        sums: [],
      });
    }
  });
  return [...gpus, ...hosts];
}

export function troublesOf({ findings, failures }: Memory): string[] {
  const names = findings.flatMap(({ labels }) => (labels.alarm ? labels.name : []));
  if (failures.some(({ survived }) => !survived)) names.push("out of memory");
  return [...new Set(names)];
}

export function troubledFirst(memories: Memory[]): Memory[] {
  const trouble = (memory: Memory) => Number(troublesOf(memory).length > 0);
  return [...memories].sort((one, other) => trouble(other) - trouble(one));
}

export function layerOf(memory: Memory, layer: Layer): MemoryLayer | undefined {
  return memory.layers.find((one) => one.layer === layer);
}

/** The most that PyTorch could have reserved when it last failed. */
export function limitOf({ failures }: Memory): number | null {
  return failures.filter(({ layer }) => layer === "tensor").at(-1)?.limit_bytes ?? null;
}

export function peakOf(memory: Memory): number {
  const own = memory.layers.filter(({ layer }) => layer !== "imported");
  return Math.max(0, ...own.map((layer) => layer.peak_bytes));
}

/** Every process has resident memory, which matters only beside pinned memory or a fault. */
export function isRoutine(memory: Memory): boolean {
  return memory.device === null && !layerOf(memory, "pinned") && troublesOf(memory).length === 0;
}

/** Where processes without ranks share a device, the largest stands for them, as in the diff. */
export function memoryIn(memories: Memory[], slot: Slot): Memory | undefined {
  const peak = (memory: Memory) => layerOf(memory, slot.layer)?.peak_bytes ?? 0;
  return memories
    .filter((memory) => memory.rank === slot.rank && memory.device === slot.device)
    .sort((one, other) => peak(other) - peak(one))[0];
}

export function groupBy<T>(items: T[], keyOf: (item: T) => unknown): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const key = JSON.stringify(keyOf(item));
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return [...groups.values()];
}
