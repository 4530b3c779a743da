// Why a request found no room: PyTorch's segments at a failure, beside the request on one scale.
import { greatest, sum } from "d3-array";
import { type Child, element } from "../dom";
import { stepView } from "../inspector/steps";
import type { SegmentMap } from "../model/detail";
import { isSameOwner } from "../model/memories";
import type { Failure, Finding, Run } from "../model/page";
import { piecesOf, type Occupant, occupantsOf } from "../model/segments";
import { countText, numberText, shareText } from "../model/words";
import { type Column, muted, onRequest, size, table } from "../widgets/parts";
import { segmentDrawing } from "./segment-drawing";

const COLOURED_LINES = 4;
const PIECES_IN_A_ROW = 150;
const MOST_ROWS = 16;
// Of a row. A narrower request cannot be compared by eye, so the bars are magnified.
const NARROWEST_REQUEST = 1 / 50;

interface Room {
  request: number;
  reserved: number;
  free: number;
  largest: number;
  /** What PyTorch could still have reserved, if known. */
  unreserved: number | null;
}

function roomOf(failure: Failure): Room {
  const { reserved_bytes: reserved, limit_bytes: limit } = failure;
  return {
    request: failure.requested_bytes ?? 0,
    reserved,
    free: Math.max(reserved - failure.allocated_bytes, 0),
    largest: failure.largest_free_bytes ?? 0,
    unreserved: limit === null ? null : Math.max(limit - reserved, 0),
  };
}

function reasonView(room: Room, { free_space }: SegmentMap): Child[] {
  const { reserved, free } = room;
  const bold = (text: string) => element("b", {}, text);
  const unused = [size(free), " of PyTorch's ", size(reserved), " was free"];
  switch (free_space) {
    case "kept-apart":
      return [
        bold("A free piece was large enough, but not open to this request. "),
        "PyTorch keeps segments apart for each stream, for CUDA graphs and for tensors of up to " +
          "1 MiB, and max_split_size_mb keeps large pieces whole.",
      ];
    case "short": {
      const rest = ", so the request would not have fitted however the tensors lay.";
      return [bold("There was not enough free memory. "), "Only ", ...unused, rest];
    }
    case "full": {
      const rest = ` (${shareText(free, reserved)}), and no piece of that was large enough.`;
      return [bold("The memory was all but full. "), "Only ", ...unused, rest];
    }
    case "scattered":
      return [
        bold("The free memory was in pieces that were too small. "),
        ...unused,
        ", but a tensor needs one unbroken piece, and a segment cannot be given back while any tensor is in it.",
      ];
  }
}

function barsView({ request, free, largest, unreserved }: Room, rowBytes: number): HTMLElement {
  const zoom = request < rowBytes * NARROWEST_REQUEST ? Math.floor(rowBytes / request / 4) : 1;
  const row = (name: string, tone: string, bytes: number) => {
    const share = (zoom * bytes) / rowBytes;
    const drawn = element("span", { class: share > 1 ? `${tone} cut` : tone });
    drawn.style.width = `${100 * Math.min(share, 1)}%`;
    return element("div", { class: "segment-row" }, element("span", {}, name, size(bytes)), drawn);
  };
  return element(
    "div",
    { class: "segment-bars" },
    row("Refused request", "request", request),
    row("Largest free piece", "free marked", largest),
    row("All free pieces", "free", free),
    unreserved !== null && row("Not yet reserved", "unreserved", unreserved),
    element(
      "p",
      {},
      zoom > 1 && muted(`These bars are magnified ${numberText(zoom)} times against the map. `),
      (unreserved ?? 0) >= request &&
        muted("A new segment can be larger than its request: 20 MiB for one of 1 to 10 MiB."),
    ),
  );
}

function legendView(occupants: Occupant[], showsStranded: boolean): HTMLElement {
  const rest = occupants.slice(COLOURED_LINES);
  const others = {
    line: countText(rest.length, "other line"),
    used: sum(rest, ({ used }) => used),
    stranded: sum(rest, ({ stranded }) => stranded),
  };
  const rows = [...occupants.slice(0, COLOURED_LINES), ...(rest.length > 0 ? [others] : [])];
  const key = (occupant: Occupant) =>
    element("i", { class: `used tone-${occupant === others ? "other" : rows.indexOf(occupant)}` });
  const stranded: Column<Occupant> = {
    heading: "Free around it",
    kind: "figure",
    cell: (one) => size(one.stranded),
  };
  const columns: Column<Occupant>[] = [
    { heading: "Colour", kind: "name", cell: key },
    { heading: "Holds", kind: "figure", cell: (one) => size(one.used) },
    ...(showsStranded ? [stranded] : []),
    { heading: "Allocated by", kind: "text", cell: (one) => stepView(one.line) },
  ];
  return table("Lines in the segments", columns, rows);
}

function leftOutView({ segments, bytes, free_bytes }: SegmentMap["left_out"]): Child {
  const count = `Not drawn: the ${countText(segments, "smallest segment")}, `;
  return (
    segments > 0 &&
    element("p", {}, muted(count, size(bytes), " with ", size(free_bytes), " free."))
  );
}

function mapView(
  run: Run,
  failure: Failure,
  map: SegmentMap,
  cause: Finding | undefined,
): HTMLElement {
  const room = roomOf(failure);
  const pieces = piecesOf(run, map);
  const rows = Math.min(Math.ceil(pieces.length / PIECES_IN_A_ROW), MOST_ROWS);
  const total = sum(pieces, ({ bytes }) => bytes);
  // A request far larger than all the segments is cut off, or it would leave no map to see.
  const rowBytes = Math.max(Math.min(room.request, 2 * total), Math.ceil(total / rows));
  const isScattered = map.free_space === "scattered";
  // Where little was free, what matters is who holds the memory.
  const key = isScattered ? "stranded" : "used";
  const occupants = occupantsOf(pieces).sort((one, other) => other[key] - one[key]);
  const coloured = occupants.slice(0, COLOURED_LINES);
  const tones = new Map(coloured.map(({ line }, place) => [line, `tone-${place}`]));
  const widest = greatest(pieces, ({ line, bytes }) => (line === null ? bytes : 0));
  const drawing = segmentDrawing({
    pieces,
    rowBytes,
    toneOf: ({ line }) => tones.get(line ?? "") ?? "tone-other",
    marked: widest?.line === null && widest.bytes === room.largest ? widest : undefined,
  });
  const title = element(
    "span",
    {},
    countText(map.segments.length, "segment"),
    size(total),
    element("small", {}, element("i", { class: "free" }), " free space (colours are tensors)"),
    element("small", {}, element("i", { class: "parting" }), " border between segments"),
  );
  const deeper =
    isScattered &&
    cause &&
    cause.verdict !== "fragmentation" &&
    ` That is how this request failed, but not the cause: see the finding “${cause.labels.name}”.`;
  return element(
    "div",
    { class: "segments" },
    element("p", {}, ...reasonView(room, map), deeper),
    barsView(room, rowBytes),
    element("div", { class: "segment-row" }, title, drawing),
    leftOutView(map.left_out),
    occupants.length > 0 && legendView(occupants, isScattered),
  );
}

/** Nothing where the failure was not PyTorch's, or its segments are not known. */
export function segmentsView(run: Run, failure: Failure): Child {
  const { failures, findings } = run.summary;
  const map = run.segment_maps.find((one) => failures[one.failure] === failure);
  if (!map || map.segments.length === 0) return null;
  const cause = findings.find(
    (finding) =>
      finding.explains_failure &&
      !failure.survived &&
      [finding, ...finding.also_on].some((owner) => isSameOwner(owner, failure)),
  );
  const view = onRequest(["Map of PyTorch's memory then"], () => mapView(run, failure, map, cause));
  view.open = cause?.verdict === "fragmentation";
  return view;
}
