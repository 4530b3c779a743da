// Kernels or copies beneath a chart: taller where more of the time went to them.
import { element } from "../dom";
import type { WorkLane } from "../model/page";
import { lengthOf } from "../model/timeline";
import { durationText, numberText, sizeText, WORK_WORDS } from "../model/words";
import { type WorkColumn, workColumnsOf } from "../model/work";
import { Lane } from "./lane";
import { colour } from "./theme";
import { REACH_COLUMNS } from "./tooltip";

const HEIGHT = 18;
const LEAST_HEIGHT = 6;

export class BusyLane extends Lane {
  private columns = new Map<number, WorkColumn>();

  constructor(private readonly work: WorkLane) {
    const { name, many } = WORK_WORDS[work.kind];
    super(name, `${many} over time`, HEIGHT);
  }

  protected draw(context: CanvasRenderingContext2D, edges: number[]): void {
    this.columns = workColumnsOf(this.work, edges);
    context.fillStyle = colour("muted");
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
    return [row, element("div", { class: "aside" }, near.count > 1 && "such as ", near.longest)];
  }
}
