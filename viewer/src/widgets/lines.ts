// Where memory was allocated: one line of code, and tables of them.
import { type Child, element } from "../dom";
import type { Frame, LibraryFrame, Line, Origin } from "../model/page";
import { baseName, numberText, shareText } from "../model/words";
import { bar, type Column, list, muted, onRequest, size, sized, table } from "./parts";

const LONGEST_NAME = 100;

function placeText(frame: Frame | LibraryFrame): string {
  if ("offset" in frame && frame.source_file && frame.source_line !== null) {
    return `${baseName(frame.source_file)}:${frame.source_line}`;
  }
  // A library's path is already short, and names its package.
  const isInPackage = "offset" in frame && !frame.file.startsWith("/");
  const file = isInPackage ? frame.file : baseName(frame.file);
  if (frame.line !== null) return `${file}:${frame.line}`;
  return "offset" in frame && frame.offset !== null
    ? `${file}+0x${frame.offset.toString(16)}`
    : file;
}

// Without brackets, "in to" and "in forward" read as broken English. Native names have their own.
function functionText(name: string): string {
  if (name.length > LONGEST_NAME) return `${name.slice(0, LONGEST_NAME)}…`;
  return /^[\w.]+$/.test(name) ? `${name}()` : name;
}

// A native frame with a source line no longer shows its module.
function releaseText(frame: LibraryFrame): string {
  if (frame.offset !== null) return frame.source_file ? frame.package : "";
  return frame.version === null ? "" : `${frame.package} ${frame.version}`;
}

export function placeView(frame: Frame | LibraryFrame): HTMLElement {
  const release = "offset" in frame && releaseText(frame);
  return element(
    "span",
    { class: "place" },
    element("bdi", { class: "file", title: frame.file }, placeText(frame)),
    frame.function !== null &&
      muted(" in ", element("bdi", { title: frame.function }, functionText(frame.function))),
    release && muted(` (${release})`),
  );
}

export function frameView(frame: Frame, lead = ""): HTMLElement {
  const source = frame.source !== null && element("code", {}, frame.source);
  return element("div", { class: "frame" }, lead, placeView(frame), " ", source);
}

function sizedFrame(frame: LibraryFrame): HTMLElement {
  return sized(frame.bytes, frameView(frame));
}

/** The library frames beneath some lines: the largest, and the others on request. */
export function libraryFramesView(frames: LibraryFrame[], ...lead: Child[]): Child {
  const [largest] = frames;
  if (!largest) return null;
  const others = frames.length > 1 && muted(`, and ${numberText(frames.length - 1)} more`);
  return onRequest([...lead, placeView(largest), others], () => list(frames, 8, sizedFrame));
}

export function originView({ location, inside }: Origin): HTMLElement {
  const frame = location ?? inside[0];
  if (!frame) return muted("no stack");
  const hasMore = location !== null || inside.length > 1;
  const more = hasMore && element("div", { class: "inside" }, libraryFramesView(inside, "inside "));
  return element("div", {}, frameView(frame), more);
}

export function linesTable(name: string, lines: Line[], total: number, limit: number): HTMLElement {
  if (lines.length === 0) return element("p", { class: "muted" }, "Nothing was held.");
  const columns: Column<Line>[] = [
    { heading: "Held", kind: "figure", cell: (line) => size(line.bytes) },
    {
      heading: "Share",
      kind: "name",
      cell: (line) => [bar(line.bytes, total), shareText(line.bytes, total)],
    },
    { heading: "Blocks", kind: "figure", cell: (line) => numberText(line.blocks) },
    { heading: "Allocated by", kind: "text", cell: originView },
  ];
  return table(name, columns, lines, limit);
}
