// A site's frames: all of them, those that are left when libraries are folded, and those that match a search.
import type { Detail, Site, StackFrame } from "./detail";

/** A frame, or the name of what has none. */
export type Step = StackFrame | string;

/** What a search found in a site: its innermost matching frame, or else its phase or its name. */
export type Search = (site: Site) => Step | undefined;

/** What a site is attributed to, as in the summary's lines. */
export function lineOf({ frames }: Detail, site: Site): Step {
  return frames[site.location] ?? frames[site.inside] ?? site.group ?? "no stack";
}

/** Outermost first. */
export function framesOf({ frames, stacks }: Detail, site: Site): StackFrame[] {
  const path: StackFrame[] = [];
  for (let node = site.stack; node >= 0; node = stacks.parents[node] ?? -1) {
    const frame = frames[stacks.frames[node] ?? -1];
    if (frame) path.push(frame);
  }
  return path.reverse();
}

// An installed program has no frame of the user's. Its own package takes that part, and each
// other library shows where it was entered.
function outline(path: StackFrame[]): StackFrame[] {
  const program = path.find(({ library }) => library !== "Python")?.library;
  const seen = new Set<string | null>(["Python"]);
  return path.filter(({ library }) => {
    const isKept = library === program || !seen.has(library);
    seen.add(library);
    return isKept;
  });
}

function folded(path: StackFrame[], inside: StackFrame | undefined): StackFrame[] {
  const own = path.filter(({ library }) => library === null);
  const toInside = inside && path.includes(inside) ? path.lastIndexOf(inside) + 1 : path.length;
  const kept = own.length > 0 ? own : outline(path.slice(0, toInside));
  return inside && !kept.includes(inside) ? [...kept, inside] : kept;
}

// Alone, a line whose callers were not stored would seem to have none.
function stacklessPath(detail: Detail, site: Site): Step[] {
  const line = lineOf(detail, site);
  return site.group === null || line === site.group
    ? [line]
    : [`${site.group}, known by line only`, line];
}

/** Each site's way down the flame graph, worked out once. */
export function pathsOf(detail: Detail, isFolded: boolean): (site: Site) => Step[] {
  const paths = new Map<Site, Step[]>();
  return (site) => {
    let path = paths.get(site);
    if (!path) {
      const all = framesOf(detail, site);
      path = isFolded ? folded(all, detail.frames[site.inside]) : all;
      if (path.length === 0) path = stacklessPath(detail, site);
      paths.set(site, path);
    }
    return path;
  };
}

export function searchFor({ frames, stacks }: Detail, words: string): Search {
  const wanted = words.toLowerCase();
  const has = (text: string | null) => text?.toLowerCase().includes(wanted) ?? false;
  const isMatch = frames.map((frame) =>
    [`${frame.file}:${frame.line ?? ""}`, frame.function, frame.source, frame.library].some(has),
  );
  // Parents come first, so one pass carries each match down to all the stacks beneath it.
  const matches = new Int32Array(stacks.frames.length);
  stacks.frames.forEach((frame, node) => {
    matches[node] = isMatch[frame] ? frame : (matches[stacks.parents[node] ?? -1] ?? -1);
  });
  return (site) => {
    const own = [site.location, site.inside].find((frame) => isMatch[frame]);
    return (
      frames[own ?? matches[site.stack] ?? -1] ?? [site.phase, site.group].find(has) ?? undefined
    );
  };
}
