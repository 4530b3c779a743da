// Draws pieces to scale, in rows that wrap like text. A path for each colour keeps thousands cheap.
import { bisector, group } from "d3-array";
import { type Child, element } from "../dom";
import { atPointer, Hint } from "../inspector/hint";
import { stepView } from "../inspector/steps";
import type { Piece } from "../model/segments";
import { countText } from "../model/words";
import { shape } from "../svg";
import { muted, size } from "../widgets/parts";

const WIDTH = 1000;
const ROW_GAP = 8;
// How far the line between two segments stands out of its row, so that it is not taken for a tensor.
const OVERHANG = 3;
// Beside narrower segments, the lines between them would hide what is in them.
const NARROWEST_PARTED = 5;

export interface Drawing {
  pieces: Piece[];
  rowBytes: number;
  /** The CSS class of a used piece. */
  toneOf: (piece: Piece) => string;
  marked: Piece | undefined;
}

function describe({ bytes, used, blocks, line, segment }: Piece): Child[] {
  const where = muted(", in a segment of ", size(segment.bytes));
  if (line === null) return [element("b", {}, size(bytes), " free"), where];
  return [
    element("b", {}, size(used), ` in ${countText(blocks, "block")}`),
    used < bytes && muted(" with ", size(bytes - used), " free between them"),
    where,
    stepView(line, blocks > 1 && muted("the largest from ")),
  ];
}

export function segmentDrawing({ pieces, rowBytes, toneOf, marked }: Drawing): HTMLElement {
  const last = pieces.at(-1);
  const total = last ? last.start + last.bytes : 0;
  const rows = Math.ceil(total / rowBytes);
  const tall = Math.max(Math.min(Math.floor(90 / rows), 44), 16);
  const topOf = (at: number) => Math.floor(at / rowBytes) * (tall + ROW_GAP);
  const leftOf = (at: number) => (WIDTH * (at % rowBytes)) / rowBytes;
  const box = ({ start, bytes }: { start: number; bytes: number }, share = 1) => {
    let path = "";
    for (let at = start; at < start + bytes;) {
      const length = Math.min(start + bytes - at, rowBytes - (at % rowBytes));
      const wide = (WIDTH * length) / rowBytes;
      path += `M${leftOf(at)} ${topOf(at) + tall}h${wide}v${-tall * share}h${-wide}z`;
      at += length;
    }
    return path;
  };
  const used = pieces.filter(({ line }) => line !== null);
  const fills = [...group(used, toneOf)].map(([tone, own]) =>
    shape("path", {
      class: `used ${tone}`,
      // A run of small blocks is as tall as it is full.
      d: own.map((piece) => box(piece, piece.used / piece.bytes)).join(""),
    }),
  );
  const isWide = ({ segment }: Piece) => (WIDTH * segment.bytes) / rowBytes >= NARROWEST_PARTED;
  const partings = pieces.filter((piece, at) => {
    const before = pieces[at - 1];
    return before && before.segment !== piece.segment && (isWide(before) || isWide(piece));
  });
  const cursor = shape("path", { class: "cursor" });
  const height = rows * (tall + ROW_GAP) - ROW_GAP;
  const picture = shape(
    "svg",
    {
      viewBox: `0 0 ${WIDTH} ${height}`,
      height: String(height),
      preserveAspectRatio: "none",
      role: "img",
      tabindex: "0",
      "aria-label": "Map of the segments. Arrow keys move from piece to piece.",
    },
    shape("path", { class: "free", d: box({ start: 0, bytes: total }) }),
    ...fills,
    shape("path", {
      class: "parting",
      d: partings
        .map(({ start }) => `M${leftOf(start)} ${topOf(start) - OVERHANG}v${tall + 2 * OVERHANG}`)
        .join(""),
    }),
    shape("path", { class: "marked", d: marked ? box(marked) : "" }),
    cursor,
  );

  const hint = new Hint(picture);
  const starts = bisector((piece: Piece) => piece.start);
  const placeAt = (at: number) => (at < total ? starts.right(pieces, at) - 1 : -1);
  let current = -1;
  const choose = (place: number, pointer?: MouseEvent) => {
    const piece = pieces[place];
    cursor.setAttribute("d", piece ? box(piece) : "");
    if (!piece) hint.hide();
    else {
      current = place;
      hint.show(pointer ? atPointer(pointer) : cursor.getBoundingClientRect(), ...describe(piece));
    }
  };
  picture.addEventListener("pointermove", (event) => {
    const { left, top, width } = picture.getBoundingClientRect();
    const row = Math.floor((event.clientY - top) / (tall + ROW_GAP));
    choose(placeAt((row + (event.clientX - left) / width) * rowBytes), event);
  });
  picture.addEventListener("keydown", (event) => {
    const { start = 0, bytes = 0 } = pieces[current] ?? {};
    const moves: Partial<Record<string, number>> = {
      ArrowRight: current + 1,
      ArrowLeft: current - 1,
      ArrowDown: placeAt(start + Math.max(rowBytes, bytes)),
      ArrowUp: placeAt(start - rowBytes),
    };
    const place = moves[event.key];
    if (place === undefined) return;
    event.preventDefault();
    choose(place in pieces ? place : Math.max(current, 0));
  });
  for (const event of ["pointerleave", "blur"]) {
    picture.addEventListener(event, () => {
      choose(-1);
    });
  }
  return element("div", { class: "segment-map" }, picture, hint.root);
}
