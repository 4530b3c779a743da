// Lines and labels on a chart's canvas.
import type uPlot from "uplot";
import { type Box, LabelLayout, type Side } from "../model/label_layout";
import { colour, FONT } from "./theme";

const DOT_RADIUS = 4;

/** The plotting area, in CSS pixels from its top left corner. */
export class Surface {
  readonly context: CanvasRenderingContext2D;
  readonly width: number;
  readonly height: number;
  private readonly layout: LabelLayout;

  constructor(private readonly chart: uPlot) {
    this.context = chart.ctx;
    this.width = chart.bbox.width / devicePixelRatio;
    this.height = chart.bbox.height / devicePixelRatio;
    this.layout = new LabelLayout(this.width);
  }

  paint(draw: () => void): void {
    const { left, top } = this.chart.bbox;
    this.context.save();
    this.context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, left, top);
    draw();
    this.context.restore();
  }

  x(place: number): number {
    return this.chart.valToPos(place, "x");
  }

  y(bytes: number): number {
    return this.chart.valToPos(bytes, "y");
  }

  shows(x: number): boolean {
    return x >= 0 && x <= this.width;
  }

  line(from: [number, number], to: [number, number], stroke: string, dash: number[]): void {
    const { context } = this;
    context.strokeStyle = stroke;
    context.lineWidth = 1.5;
    context.setLineDash(dash);
    context.beginPath();
    context.moveTo(...from);
    context.lineTo(...to);
    context.stroke();
    context.setLineDash([]);
  }

  /** Across the chart. No label is written over it. */
  level(y: number, stroke: string): void {
    this.line([0, y], [this.width, y], stroke, [2, 3]);
    this.layout.reserve({ left: 0, right: this.width, top: y - 1, bottom: y + 1 });
  }

  /** No label is written over it. */
  bar(box: Box, fill: string): void {
    this.context.fillStyle = fill;
    this.context.fillRect(box.left, box.top, box.right - box.left, box.bottom - box.top);
    this.layout.reserve(box);
  }

  /** No label is written over it. */
  dot(x: number, y: number, fill: string): void {
    const { context } = this;
    context.beginPath();
    context.arc(x, y, DOT_RADIUS, 0, 2 * Math.PI);
    context.fillStyle = fill;
    context.fill();
    this.layout.reserve({ left: x, right: x, top: y - DOT_RADIUS, bottom: y + DOT_RADIUS });
  }

  /** Writes beside a point, or as near to it as there is room. */
  label(text: string, x: number, y: number, fill: string, side: Side): void {
    const { context } = this;
    context.font = `600 ${FONT}`;
    const { left, top, bottom } = this.layout.place(context.measureText(text).width, x, y, side);
    const middle = (top + bottom) / 2;
    context.textAlign = "left";
    context.textBaseline = "middle";
    context.lineJoin = "round";
    context.lineWidth = 4;
    context.strokeStyle = colour("surface");
    context.strokeText(text, left, middle);
    context.fillStyle = fill;
    context.fillText(text, left, middle);
  }
}
