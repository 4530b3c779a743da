// Finds each label of a chart a place that covers no other label and no line. Units are pixels.

export interface Box {
  left: number;
  right: number;
  top: number;
  bottom: number;
}

export type Side = "left" | "right";

/** The middle of the highest labels, which lie above the plotting area. */
export const TOP_ROW = -12;

const LABEL_HEIGHT = 14;
// Between a label and the point that it names, and between two labels.
const GAP = 7;

function overlap(one: Box, other: Box): boolean {
  const isBeside = one.right + GAP <= other.left || other.right + GAP <= one.left;
  return !isBeside && one.top < other.bottom && other.top < one.bottom;
}

export class LabelLayout {
  private readonly taken: Box[] = [];

  constructor(private readonly width: number) {}

  /** Keeps later labels off a line or a bar. */
  reserve(box: Box): void {
    this.taken.push(box);
  }

  /**
   * Beside a point, on the side asked for or else the other. It may rise by half its height, and
   * otherwise goes down, so that labels keep the order of their lines.
   */
  place(width: number, x: number, y: number, side: Side): Box {
    const [before, after] = [x - GAP - width, x + GAP];
    const sides = side === "left" ? [before, after] : [after, before];
    const fitting = sides.filter((left) => left >= 0 && left + width <= this.width);
    const lefts = fitting.length > 0 ? fitting : [Math.max(Math.min(after, this.width - width), 0)];
    const mostRise = Math.min(LABEL_HEIGHT / 2, y - TOP_ROW);
    for (let step = 0; ; step++) {
      const top = y - LABEL_HEIGHT / 2 + (step <= mostRise ? -step : step - Math.floor(mostRise));
      const free = lefts
        .map((left) => ({ left, right: left + width, top, bottom: top + LABEL_HEIGHT }))
        .find((box) => !this.taken.some((other) => overlap(box, other)));
      if (!free) continue;
      this.reserve(free);
      return free;
    }
  }
}
