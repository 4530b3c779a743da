// The allocator's segments at a failure, laid end to end as pieces that are used or free.
import { group, sum } from "d3-array";
import { lineOf, type Step } from "./stacks";
import type { Detail, Segment, SegmentMap } from "./detail";

export interface Piece {
  /** In bytes from the start of the first segment. */
  start: number;
  bytes: number;
  /** Less than `bytes` in a run of small blocks, and 0 in a free piece. */
  used: number;
  blocks: number;
  line: Step | null;
  segment: Segment;
}

export interface Occupant {
  line: Step;
  used: number;
  /** Each segment's free bytes, shared among its blocks as in the verdict. */
  stranded: number;
}

export function piecesOf(detail: Detail, map: SegmentMap): Piece[] {
  const sites = detail.histories[map.history]?.sites ?? [];
  const pieces: Piece[] = [];
  let base = 0;
  for (const segment of map.segments) {
    let reached = 0;
    const freeUpTo = (offset: number) => {
      if (offset <= reached) return;
      const bytes = offset - reached;
      pieces.push({ start: base + reached, bytes, used: 0, blocks: 0, line: null, segment });
    };
    for (let at = 0; at < segment.blocks.length; at += 5) {
      const run = segment.blocks.slice(at, at + 5);
      const [offset = 0, bytes = 0, used = 0, blocks = 0, place = -1] = run;
      const site = sites[place];
      const line = site ? lineOf(detail, site) : "no stack";
      freeUpTo(offset);
      pieces.push({ start: base + offset, bytes, used, blocks, line, segment });
      reached = offset + bytes;
    }
    freeUpTo(segment.bytes);
    base += segment.bytes;
  }
  return pieces;
}

export function occupantsOf(pieces: Piece[]): Occupant[] {
  const occupants = new Map<Step, Occupant>();
  for (const own of group(pieces, ({ segment }) => segment).values()) {
    const freePerBlock = sum(own, (one) => one.bytes - one.used) / sum(own, (one) => one.blocks);
    for (const { line, used, blocks } of own) {
      if (line === null) continue;
      const occupant = occupants.get(line) ?? { line, used: 0, stranded: 0 };
      occupant.used += used;
      occupant.stranded += blocks * freePerBlock;
      occupants.set(line, occupant);
    }
  }
  return [...occupants.values()].map((one) => ({ ...one, stranded: Math.round(one.stranded) }));
}
