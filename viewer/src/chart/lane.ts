// A strip beneath a chart, on its axis.
import { element } from "../dom";
import { AXIS_WIDTH } from "./options";

export abstract class Lane {
  readonly root: HTMLElement;
  readonly canvas: HTMLCanvasElement;

  constructor(
    name: string,
    description: string,
    private readonly height: number,
  ) {
    this.canvas = element("canvas", { role: "img", "aria-label": description });
    this.canvas.style.height = `${height}px`;
    this.root = element("div", { class: "lane" }, element("span", {}, name), this.canvas);
    this.root.style.gridTemplateColumns = `${AXIS_WIDTH}px auto`;
  }

  /** One column between each two edges, which are in seconds. */
  show(edges: number[]): void {
    const { canvas, height } = this;
    const width = edges.length - 1;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    canvas.style.width = `${width}px`;
    const context = canvas.getContext("2d");
    if (!context) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    this.draw(context, edges);
  }

  protected abstract draw(context: CanvasRenderingContext2D, edges: number[]): void;

  abstract tooltipRows(column: number): HTMLElement[];
}
