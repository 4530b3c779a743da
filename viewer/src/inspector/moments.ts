// The moments that a history stores, and the difference between two of them.
import { bisectRight, least } from "d3-array";
import type { History, Landmark, Shares, Site } from "../model/detail";

/** Signed, where it is a difference. */
export interface Holding {
  site: Site;
  bytes: number;
  blocks: number;
}

export interface Moment {
  seconds: number;
  bytes: number;
  holdings: Holding[];
  landmark?: Landmark;
  /** The slice that it stands for. The last has no end. */
  slice?: { start: number; end: number | undefined };
}

// Times are stored in microseconds.
const SAME_TIME = 1e-6;

export function isSameTime(one: number, other: number): boolean {
  return Math.abs(one - other) < SAME_TIME;
}

function addedUp(sites: Site[], parts: Shares[]): Holding[] {
  const holdings = sites.map((site) => ({ site, bytes: 0, blocks: 0 }));
  for (const shares of parts) {
    for (let at = 0; at < shares.length; at += 3) {
      const holding = holdings[shares[at] ?? -1];
      if (!holding) continue;
      holding.bytes += shares[at + 1] ?? 0;
      holding.blocks += shares[at + 2] ?? 0;
    }
  }
  return holdings.filter(({ bytes }) => bytes !== 0);
}

export function landmarkMoment({ sites }: History, landmark: Landmark): Moment {
  const { seconds, bytes, shares } = landmark;
  return { seconds, bytes, holdings: addedUp(sites, [shares]), landmark };
}

function sliceMoment({ sites, slices, landmarks }: History, seconds: number): Moment {
  const count = bisectRight(slices.start_seconds, seconds);
  const start = slices.start_seconds[count - 1];
  if (start === undefined) return { seconds, bytes: 0, holdings: [] };
  const highest = slices.highest_seconds[count - 1] ?? start;
  const bytes = slices.highest_bytes[count - 1] ?? 0;
  return {
    seconds: highest,
    bytes,
    holdings: addedUp(sites, slices.changes.slice(0, count)),
    landmark: landmarks.find((one) => one.bytes === bytes && isSameTime(one.seconds, highest)),
    slice: { start, end: slices.start_seconds[count] },
  };
}

/** The stored moment that stands for a time. After `lastChange` the end is exact. */
export function momentAt(history: History, seconds: number, lastChange: number): Moment {
  const { landmarks, slices } = history;
  const nearest = least(landmarks, (one) => Math.abs(one.seconds - seconds));
  if (nearest && (isSameTime(nearest.seconds, seconds) || slices.start_seconds.length === 0)) {
    return landmarkMoment(history, nearest);
  }
  const end = landmarks.find(({ what }) => what === "end");
  if (end && seconds > lastChange) return { ...landmarkMoment(history, end), seconds };
  return sliceMoment(history, seconds);
}

export function changesBetween(before: Moment, after: Moment): Holding[] {
  const changes = new Map(after.holdings.map((holding) => [holding.site, holding]));
  for (const { site, bytes, blocks } of before.holdings) {
    const later = changes.get(site) ?? { bytes: 0, blocks: 0 };
    changes.set(site, { site, bytes: later.bytes - bytes, blocks: later.blocks - blocks });
  }
  return [...changes.values()].filter(({ bytes }) => bytes !== 0);
}
