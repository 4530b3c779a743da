// Kernels and copies, sampled like the curves above them.
import type { WorkLane } from "./page";
import { placeIn, type Span } from "./timeline";

/** All the windows that touch one column, and the span that they cover. */
export interface WorkColumn extends Span {
  count: number;
  bytes: number;
  busySeconds: number;
  /** The share of the column's own time that was busy, if each window's work was even. */
  load: number;
  /** The longest kernel of the busiest window. */
  longest: string | undefined;
}

export function workColumnsOf(lane: WorkLane, edges: number[]) {
  const all = new Map<number, WorkColumn & { most: number }>();
  lane.start_seconds.forEach((start, window) => {
    const end = lane.end_seconds[window] ?? start;
    const busy = lane.busy_seconds[window] ?? 0;
    const last = Math.min(placeIn(edges, end), edges.length - 2);
    for (let column = Math.max(placeIn(edges, start), 0); column <= last; column++) {
      const [from = 0, to = 0] = edges.slice(column, column + 2);
      const own = all.get(column) ?? {
        start,
        end,
        count: 0,
        bytes: 0,
        busySeconds: 0,
        load: 0,
        longest: undefined,
        most: -1,
      };
      all.set(column, own);
      const share = end > start ? (Math.min(end, to) - Math.max(start, from)) / (end - start) : 1;
      own.end = Math.max(own.end, end);
      own.count += lane.counts[window] ?? 0;
      own.bytes += lane.bytes[window] ?? 0;
      own.busySeconds += busy;
      own.load += to > from ? (share * busy) / (to - from) : 0;
      if (busy > own.most) [own.most, own.longest] = [busy, lane.names[lane.longest[window] ?? -1]];
    }
  });
  return all as Map<number, WorkColumn>;
}
