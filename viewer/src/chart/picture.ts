// A plot's picture. The curves are sampled anew for each span and width, one column to a pixel, so
// that what is drawn and what the pointer reads are the same figures.
import uPlot from "uplot";
import { type Child, element } from "../dom";
import type { Curve, Plot, Sample } from "../model/plot";
import { edgesOf, lengthOf, type Span } from "../model/timeline";
import { secondsText } from "../model/words";
import { BusyLane } from "./busy_lane";
import type { Lane } from "./lane";
import { clipToTotal, drawMarks } from "./marks";
import { AXIS_WIDTH, dataOf, optionsOf, RIGHT_MARGIN } from "./options";
import { PhaseLane } from "./phase_lane";
import { columnNear, tooltipRows } from "./tooltip";

export class Picture {
  readonly columns: number;
  readonly lanes: Lane[];
  private readonly drawing: uPlot;
  private sample: Sample = { curves: [] };
  private edges: number[] = [];

  /** It is made anew for each plot, width, theme and choice of curves. */
  constructor(
    private readonly plot: Plot,
    private readonly curves: Curve[],
    area: HTMLElement,
    overlay: HTMLElement,
  ) {
    this.columns = Math.max(area.clientWidth - AXIS_WIDTH - RIGHT_MARGIN, 2);
    const { phases = [], work = [] } = plot.process ?? {};
    this.lanes = work.map((lane) => new BusyLane(lane));
    if (phases.length > 0) this.lanes.unshift(new PhaseLane(phases));
    const peaks = plot.peaks.filter((peak) => peak.curves.every((curve) => curves.includes(curve)));
    // uPlot draws the curves between these two.
    const beforeCurves = (drawing: uPlot) => {
      drawing.ctx.save();
      clipToTotal(drawing, this.sample);
    };
    const afterCurves = (drawing: uPlot) => {
      drawing.ctx.restore();
      drawMarks(drawing, { ...plot, peaks });
    };
    const hooks = { drawAxes: [beforeCurves], draw: [afterCurves] };
    const size = { width: area.clientWidth, height: area.clientHeight };
    const options = { ...optionsOf(plot, curves), ...size, hooks };
    this.drawing = new uPlot(options, undefined, area);
    this.drawing.ctx.canvas.setAttribute("role", "img");
    this.drawing.ctx.canvas.setAttribute("aria-label", plot.title);
    this.drawing.over.append(overlay);
  }

  destroy(): void {
    this.drawing.destroy();
  }

  show(span: Span): void {
    const { plot, columns } = this;
    this.edges = edgesOf(span, columns);
    const all = plot.sample(this.edges);
    const curves = all.curves.filter(({ curve }) => this.curves.includes(curve));
    // The total says nothing of some of its parts.
    this.sample = curves.length === all.curves.length ? all : { curves };
    this.drawing.setData(dataOf(this.edges, curves));
    const seconds = this.edges.map((x) => plot.process?.clock.secondsAt(x) ?? x);
    for (const lane of this.lanes) lane.show(seconds);
  }

  /** The stretch of the axis under the pointer, or under a spike that is next to it. */
  spanNear(pointer: number): Span {
    const column = columnNear(this.sample, pointer);
    return { start: this.edges[column] ?? 0, end: this.edges[column + 1] ?? 0 };
  }

  readings(pointer: number): Child[] {
    const { axis, process } = this.plot;
    const span = this.spanNear(pointer);
    const [from = 0, to = 0] = [span.start, span.end].map((x) => process?.clock.secondsAt(x) ?? x);
    const places = [axis.text(span.start, lengthOf(span))];
    if (process) places.push(secondsText(Math.max(from, 0), to - from));
    return [
      element("div", {}, [...new Set(places)].join(", ")),
      ...tooltipRows(this.sample, columnNear(this.sample, pointer), to - from),
      ...this.lanes.flatMap((lane) => lane.tooltipRows(pointer)),
    ];
  }
}
