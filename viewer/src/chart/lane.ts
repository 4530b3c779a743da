// A strip beneath a chart, on its time axis: taller where more of the time went to kernels or copies.
import { element } from "../dom";
import type { WorkLane } from "../model/page";
import { lengthOf, type Span } from "../model/timeline";
import { durationText, numberText, sizeText, WORK_WORDS } from "../model/words";
import { type WorkColumn, workColumnsOf } from "../model/work";
import { AXIS_WIDTH } from "./options";
import { colour } from "./theme";
import { REACH_COLUMNS } from "./tooltip";

const HEIGHT = 18;
const LEAST_HEIGHT = 6;

export class Lane {
  readonly root: HTMLElement;
  private readonly canvas: HTMLCanvasElement;
  private columns = new Map<number, WorkColumn>();

  /** `onPoint` gets the pointer's column, which is negative once it has left. */
  constructor(
    private readonly work: WorkLane,
    onPoint: (column: number) => void,
  ) {
    const { name, many } = WORK_WORDS[work.kind];
    this.canvas = element("canvas", { role: "img", "aria-label": `${many} over time` });
    this.canvas.addEventListener("pointermove", ({ offsetX }) => {
      onPoint(offsetX);
    });
    this.canvas.addEventListener("pointerleave", () => {
      onPoint(-10);
    });
    this.root = element("div", { class: "lane" }, element("span", {}, name), this.canvas);
    this.root.style.gridTemplateColumns = `${AXIS_WIDTH}px auto`;
  }

  show(span: Span, width: number): void {
    const { canvas } = this;
    this.columns = workColumnsOf(this.work, span, width);
    [canvas.width, canvas.height] = [width * devicePixelRatio, HEIGHT * devicePixelRatio];
    [canvas.style.width, canvas.style.height] = [`${width}px`, `${HEIGHT}px`];
    const context = canvas.getContext("2d");
    if (!context) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.fillStyle = colour("work");
    for (const [column, { load }] of this.columns) {
      const height = LEAST_HEIGHT + (HEIGHT - LEAST_HEIGHT) * Math.min(load, 1);
      context.fillRect(column, HEIGHT - height, 1, height);
    }
  }

  tooltipRows(pointer: number): HTMLElement[] {
    let near: WorkColumn | undefined;
    for (let reach = 0; reach <= REACH_COLUMNS; reach++) {
      near ??= this.columns.get(pointer - reach) ?? this.columns.get(pointer + reach);
    }
    if (!near) return [];
    const { one, many } = WORK_WORDS[this.work.kind];
    const count = element("b", {}, `${numberText(near.count)} ${near.count === 1 ? one : many}`);
    const bytes = this.work.kind !== "kernel" && `, ${sizeText(near.bytes)}`;
    const within = near.count > 1 && ` within ${durationText(lengthOf(near))}`;
    const row = element(
      "div",
      {},
      count,
      bytes,
      `, busy for ${durationText(near.busySeconds)}`,
      within,
    );
    if (near.longest === undefined) return [row];
    return [row, element("div", { class: "kernel" }, near.count > 1 && "such as ", near.longest)];
  }
}
