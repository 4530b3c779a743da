// A history as a band for each of the few lines that held the most, and one for the others.
import { max, sum } from "d3-array";
import type { History, Site, StackFrame } from "../detail";
import { groupBy } from "../memories";
import type { Frame, Growth } from "../page";
import type { Curve } from "../plot";
import { baseName, countText } from "../words";
import type { SlicedBand } from "./slices";

const MOST_LINES = 7;
// Beneath this share of the peak a band is not even a pixel high.
const LEAST_SHARE = 0.004;

interface Member extends Site {
  /** Flat pairs: a slice, and the bytes by which it differs from the one before. */
  changes: number[];
}

interface Group {
  label: string;
  about: string;
  bytes: number[];
  most: number;
  isPicked: boolean;
}

function placeText({ file, line }: Frame): string {
  return line === null ? baseName(file) : `${baseName(file)}:${line}`;
}

function membersOf({ sites, slices }: History): Member[] {
  const members = sites.map((site): Member => ({ ...site, changes: [] }));
  slices.changes.forEach((shares, slice) => {
    for (let at = 0; at < shares.length; at += 3) {
      members[shares[at] ?? -1]?.changes.push(slice, shares[at + 1] ?? 0);
    }
  });
  return members;
}

function bytesOf(members: Member[], slices: number): number[] {
  const steps = new Array<number>(slices).fill(0);
  for (const { changes } of members) {
    for (let at = 0; at < changes.length; at += 2) {
      const slice = changes[at] ?? 0;
      steps[slice] = (steps[slice] ?? 0) + (changes[at + 1] ?? 0);
    }
  }
  let live = 0;
  return steps.map((step) => (live += step));
}

function groupsOf(frames: StackFrame[], history: History, finding?: Growth): Group[] {
  const { highest_bytes } = history.slices;
  const peak = max(highest_bytes) ?? 0;
  // A library's path is short in a finding, and whole in a stack.
  const isAmong = (frame: Frame | undefined, others: Frame[] = []) =>
    frame !== undefined && others.some((other) => placeText(other) === placeText(frame));
  const lineOf = (frame: Frame | undefined) => frame && [frame.file, frame.line];

  const groupOf = (members: [Member, ...Member[]], isSplit: boolean): Group => {
    const [{ group, location, inside }] = members;
    const own = frames[location];
    const library = isSplit || !own ? frames[inside] : undefined;
    const shown = [own, library].filter((frame) => frame !== undefined);
    const bytes = bytesOf(members, highest_bytes.length);
    return {
      label: shown.map(placeText).join(" › ") || (group ?? "no stack"),
      about: shown.map((frame) => frame.source ?? frame.function ?? frame.file).join(" › "),
      bytes,
      most: max(bytes) ?? 0,
      isPicked:
        shown.length > 0 &&
        (!own || isAmong(own, finding?.locations)) &&
        (!library || isAmong(library, finding?.inside)),
    };
  };

  const byLine = groupBy(
    membersOf(history),
    ({ group, location, inside }) => lineOf(frames[location] ?? frames[inside]) ?? group,
  );
  return byLine.flatMap((members) => {
    const whole = groupOf(members, false);
    const parts = groupBy(members, ({ inside }) => lineOf(frames[inside]));
    // Under a framework nearly all is attributed to one line, such as trainer.train().
    if (parts.length === 1 || whole.most < 0.75 * peak) return [whole];
    return parts.map((part) => groupOf(part, true));
  });
}

/** With a finding, its lines are sure of a band and the others are faded. */
export function lineBands(frames: StackFrame[], history: History, finding?: Growth): SlicedBand[] {
  const groups = groupsOf(frames, history, finding).filter(({ most }) => most > 0);
  groups.sort((one, other) => other.most - one.most);
  const picked = groups.filter(({ isPicked }) => isPicked).slice(0, MOST_LINES);
  const least = LEAST_SHARE * (max(history.slices.highest_bytes) ?? 0);
  const largest = groups.filter((group) => !picked.includes(group) && group.most >= least);
  const shown = new Set([...picked, ...largest].slice(0, MOST_LINES));
  const rest = groups.filter((group) => !shown.has(group));

  const bandOf = (label: string, about: string, tone: Curve["tone"], isPicked: boolean): Curve => ({
    label,
    about,
    tone,
    shape: "band",
    isFaded: picked.length > 0 && !isPicked,
  });
  const bands = groups
    .filter((group) => shown.has(group))
    .map(({ label, about, bytes, most, isPicked }, rank) => ({
      curve: bandOf(label, about, `series-${rank}`, isPicked),
      bytes,
      steadiness: sum(bytes) / most,
    }))
    // What lasts lies beneath what comes and goes, so that it looks level.
    .sort((one, other) => other.steadiness - one.steadiness);
  if (rest.length === 0) return bands;
  const bytes = history.slices.highest_bytes.map((_, slice) =>
    sum(rest, (one) => one.bytes[slice]),
  );
  const label = countText(rest.length, "other line");
  return [
    ...bands,
    { curve: bandOf(label, "each smaller than those named", "series-other", false), bytes },
  ];
}
