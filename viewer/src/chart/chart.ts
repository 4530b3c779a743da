// A timeline with hover and zoom. The curves are sampled anew for each span and width, one column
// to a pixel, so that what is drawn and what the pointer reads are the same figures.
import uPlot from "uplot";
import { button, element } from "../dom";
import type { Curve, Plot } from "../model/plot";
import { covering, envelopeOf, lengthOf, padded, shifted, type Span } from "../model/timeline";
import { secondsText } from "../model/words";
import { Lane } from "./lane";
import { drawMarks } from "./marks";
import { AXIS_WIDTH, optionsOf, RIGHT_MARGIN } from "./options";
import { DARK_SCHEME } from "./theme";
import { columnNear, type Sampled, swatch, tooltipRows } from "./tooltip";

const HEIGHT = 260;
const SHORTEST_SPAN_SECONDS = 1e-5;

export class Chart {
  readonly root: HTMLElement;
  private readonly area: HTMLElement;
  private readonly caption = element("span", { class: "span" });
  private readonly tooltip = element("div", { class: "tooltip", hidden: "" });
  private readonly reset = button("Show the whole run", () => {
    this.show(this.plot.whole);
  });
  private readonly lanes: Lane[];
  private readonly hidden = new Set<Curve>();
  private drawing: uPlot | undefined;
  private samples: Sampled[] = [];
  private span: Span;

  constructor(private readonly plot: Plot) {
    this.span = plot.opening;
    this.area = element("div", { class: "area", role: "img", "aria-label": plot.title });
    this.area.style.height = `${HEIGHT}px`;
    this.area.addEventListener("dblclick", () => {
      this.show(plot.whole);
    });
    const caption = element(
      "figcaption",
      {},
      this.caption,
      "Drag to zoom, double-click for the whole run",
    );
    const point = (left: number) => this.drawing?.setCursor({ left, top: 0 });
    this.lanes = plot.work.map((work) => new Lane(work, point));
    const lanes = this.lanes.map((lane) => lane.root);
    this.root = element("figure", { class: "chart" }, this.toolbar(), this.area, ...lanes, caption);

    // Also called when the chart first gets a width, as it is added to the page or revealed.
    new ResizeObserver(() => {
      this.rebuild();
    }).observe(this.area);
    DARK_SCHEME.addEventListener("change", () => {
      this.rebuild();
    });
  }

  private show(span: Span): void {
    this.span = span;
    this.reset.disabled = span === this.plot.whole;
    const time = (seconds: number) => secondsText(seconds, lengthOf(span) / 1000);
    this.caption.textContent = `${time(span.start)} to ${time(span.end)}, ${this.plot.timeLabel}`;
    this.tooltip.hidden = true;
    this.drawing?.setData(this.sample());
    for (const lane of this.lanes) lane.show(span, this.columns());
  }

  private visible(): Plot {
    const curves = this.plot.curves.filter((curve) => !this.hidden.has(curve));
    const peaks = this.plot.peaks.filter(({ style }) => curves.some((one) => one.style === style));
    return { ...this.plot, curves, peaks };
  }

  /** A context or the host's RAM can dwarf the curve that matters, so each can be turned off. */
  private key(curve: Curve): HTMLElement {
    const box = element("input", { type: "checkbox", checked: "" });
    box.addEventListener("change", () => {
      if (box.checked) this.hidden.delete(curve);
      else this.hidden.add(curve);
      this.rebuild();
    });
    return element(
      "label",
      {},
      this.plot.curves.length > 1 && box,
      swatch(curve.style),
      curve.label,
    );
  }

  private toolbar(): HTMLElement {
    const { curves, growth } = this.plot;
    const keys = curves.map((curve) => this.key(curve));
    const zoom =
      growth.length > 0 &&
      button("Zoom to the leak", () => {
        this.show(padded(covering(growth), 0.15));
      });
    const legend = element("div", { class: "legend" }, ...keys);
    return element("div", { class: "toolbar" }, legend, zoom, this.reset);
  }

  private columns(): number {
    return Math.max(this.area.clientWidth - AXIS_WIDTH - RIGHT_MARGIN, 2);
  }

  private sample(): uPlot.AlignedData {
    const { span } = this;
    const columns = this.columns();
    this.samples = this.visible().curves.map((curve) => ({
      curve,
      ...envelopeOf(curve.timeline, curve.runEnd, shifted(span, curve.origin), columns),
    }));
    const times = Array.from(
      { length: columns + 1 },
      (_, column) => span.start + (lengthOf(span) * column) / columns,
    );
    const series = [...this.samples].reverse().flatMap(({ greatest, least }) => [greatest, least]);
    // A step is drawn from one point to the next, so the last column needs a right edge.
    return [times, ...series.map((values) => [...values, values.at(-1)])];
  }

  private rebuild(): void {
    this.drawing?.destroy();
    this.drawing = undefined;
    if (this.area.clientWidth === 0) return;
    const hooks: uPlot.Hooks.Arrays = {
      draw: [
        (drawing) => {
          drawMarks(drawing, this.visible());
        },
      ],
      setCursor: [this.hover.bind(this)],
      setSelect: [this.zoomToSelection.bind(this)],
    };
    const size = { width: this.area.clientWidth, height: HEIGHT };
    this.drawing = new uPlot(
      { ...optionsOf(this.visible()), ...size, hooks },
      this.sample(),
      this.area,
    );
    this.drawing.over.append(this.tooltip);
    this.show(this.span);
  }

  private zoomToSelection(drawing: uPlot): void {
    const { left, width } = drawing.select;
    const span = { start: drawing.posToVal(left, "x"), end: drawing.posToVal(left + width, "x") };
    drawing.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (lengthOf(span) >= SHORTEST_SPAN_SECONDS) this.show(span);
  }

  private hover(drawing: uPlot): void {
    const left = drawing.cursor.left ?? -1;
    this.tooltip.hidden = left < 0;
    if (left < 0) return;
    const columns = this.columns();
    const column = columnNear(this.samples, Math.min(Math.floor(left), columns - 1));
    const step = lengthOf(this.span) / columns;
    const time = element("div", {}, secondsText(this.span.start + column * step, step));
    const work = this.lanes.flatMap((lane) => lane.tooltipRows(Math.floor(left)));
    this.tooltip.replaceChildren(time, ...tooltipRows(this.samples, column), ...work);
    this.tooltip.style.left = `${left}px`;
    this.tooltip.classList.toggle("flipped", left > columns / 2);
  }
}
