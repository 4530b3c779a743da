// Lines and labels on a chart's canvas.
import type uPlot from "uplot";
import { colour, FONT } from "./theme";

const LABEL_HEIGHT = 16;
const LABEL_GAP = 7;
const BELOW_GROWTH_BARS = 18;

/** The plotting area, in CSS pixels from its top left corner. */
export class Surface {
  readonly context: CanvasRenderingContext2D;
  readonly width: number;
  readonly height: number;
  private readonly labels: { text: string; left: number; right: number; y: number }[] = [];

  constructor(private readonly chart: uPlot) {
    this.context = chart.ctx;
    this.width = chart.bbox.width / devicePixelRatio;
    this.height = chart.bbox.height / devicePixelRatio;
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

  /** Writes beside a point, on the side that has room, and below any label that is in the way. */
  label(text: string, x: number, y: number, fill: string, side: "left" | "right"): void {
    const { context } = this;
    context.font = `600 ${FONT}`;
    const width = context.measureText(text).width;
    const [before, after] = [x - LABEL_GAP - width, x + LABEL_GAP];
    const left = (side === "left" && before >= 0) || after + width > this.width ? before : after;
    const right = left + width;
    const near = this.labels.filter((other) => other.left < right + 4 && left < other.right + 4);
    if (near.some((other) => other.text === text)) return;
    while (near.some((other) => Math.abs(other.y - y) < LABEL_HEIGHT)) {
      y = Math.max(y + LABEL_HEIGHT / 4, BELOW_GROWTH_BARS);
    }
    this.labels.push({ text, left, right, y });
    context.textAlign = "left";
    context.textBaseline = "middle";
    context.lineJoin = "round";
    context.lineWidth = 4;
    context.strokeStyle = colour("surface");
    context.strokeText(text, left, y);
    context.fillStyle = fill;
    context.fillText(text, left, y);
  }
}
