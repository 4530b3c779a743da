// The phases beneath a chart, as labelled bands. A phase lies above those that it calls.
import { element } from "../dom";
import type { Band } from "../model/detail";
import type { PhaseRow } from "../model/phase_rows";
import { placeIn } from "../model/timeline";
import { listText } from "../model/words";
import { Lane } from "./lane";
import { colour, FONT } from "./theme";

const ROW_HEIGHT = 17;
const MOST_ROWS = 5;
const LABEL_MARGIN = 4;

interface Drawn {
  band: Band;
  /** In columns. `busy` is the share of the time that calls took, where there were many. */
  pieces: { left: number; right: number; busy: number }[];
}

function drawnOf(band: Band, edges: number[]): Drawn {
  const columns = edges.length - 1;
  const pieces = band.start_seconds.flatMap((start, span) => {
    const end = band.end_seconds[span] ?? start;
    const [left, right] = [placeIn(edges, start), placeIn(edges, end) + 1];
    if (right <= 0 || left >= columns) return [];
    const busy = end > start ? (band.busy_seconds[span] ?? 0) / (end - start) : 1;
    return [{ left: Math.max(left, 0), right: Math.min(right, columns), busy }];
  });
  return { band, pieces };
}

/** At its band's start, or before it if the room after it is too little. Returns where it ends. */
function label(
  context: CanvasRenderingContext2D,
  text: string,
  room: { from: number; start: number; to: number },
  y: number,
): number {
  const fits = (words: string) =>
    context.measureText(words).width + 2 * LABEL_MARGIN <= room.to - room.from;
  const words = [text, text.slice(text.lastIndexOf(".") + 1)].find(fits);
  if (!words) return room.from;
  const width = context.measureText(words).width + 2 * LABEL_MARGIN;
  const left = Math.max(Math.min(room.start, room.to - width), room.from);
  context.fillStyle = colour("text");
  context.fillText(words, left + LABEL_MARGIN, y);
  return left + width;
}

export class PhaseLane extends Lane {
  private drawn: Drawn[][] = [];

  constructor(private readonly rows: PhaseRow[]) {
    const names = listText(rows.flat().map(({ name }) => name));
    super("Phases", `Phases: ${names}`, Math.min(rows.length, MOST_ROWS) * ROW_HEIGHT);
    this.root.classList.add("phase-lane");
  }

  protected draw(context: CanvasRenderingContext2D, edges: number[]): void {
    this.drawn = this.rows
      .map((row) =>
        row.map((band) => drawnOf(band, edges)).filter(({ pieces }) => pieces.length > 0),
      )
      .filter((row) => row.length > 0);
    context.font = FONT;
    context.textBaseline = "middle";
    this.drawn.slice(0, MOST_ROWS).forEach((row, place) => {
      const top = place * ROW_HEIGHT;
      context.fillStyle = colour("phase");
      for (const { left, right, busy } of row.flatMap(({ pieces }) => pieces)) {
        context.globalAlpha = 0.45 + 0.55 * Math.min(busy, 1);
        // The gap tells one call from the next.
        context.fillRect(left, top, Math.max(right - left - 1, 2), ROW_HEIGHT - 2);
      }
      const starts = row.map(({ pieces }) => pieces[0]?.left ?? 0);
      context.globalAlpha = 1;
      context.fillStyle = colour("muted");
      for (const start of starts) context.fillRect(start, top, 2, ROW_HEIGHT - 2);
      let from = 0;
      row.forEach(({ band }, at) => {
        const room = { from, start: starts[at] ?? 0, to: starts[at + 1] ?? edges.length - 1 };
        const end = label(context, band.name, room, top + ROW_HEIGHT / 2);
        // A label on another phase's band would be taken for its name.
        from = Math.min(Math.max(end, row[at]?.pieces.at(-1)?.right ?? 0), room.to);
      });
    });
  }

  tooltipRows(column: number): HTMLElement[] {
    const names = this.drawn
      .flat()
      .filter(({ pieces }) => pieces.some(({ left, right }) => left <= column && column < right))
      .map(({ band }) => band.name);
    return names.length > 0 ? [element("div", { class: "aside" }, "in ", listText(names))] : [];
  }
}
