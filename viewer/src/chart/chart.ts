// A chart with its controls: what span of it is shown, what is pointed at and what is chosen.
import { button, type Child, element } from "../dom";
import type { Plot } from "../model/plot";
import { confined, lengthOf, shifted, type Span } from "../model/timeline";
import { followKeys } from "./keys";
import { Legend } from "./legend";
import { Picture } from "./picture";
import { Pointers } from "./pointer";
import type { Requests } from "./requests";
import { DARK_SCHEME } from "./theme";

const SHORTEST_SPAN = 1e-5;
// Between the cursor and its tooltip.
const TOOLTIP_GAP = 12;

const HELP = {
  inspecting: {
    pointer: "Click a moment or drag a range to see what held it.",
    keys: "Keys: ← → move, Enter picks, Shift ← → marks a range, + − zoom, 0 shows all",
  },
  zooming: {
    pointer: "Drag to zoom.",
    keys: "Keys: ← → move, Shift ← → marks a range, Enter zooms to it, + − zoom, 0 shows all",
  },
};

/** Without one, a range is for zooming to. */
export interface Listener {
  /** Gets the stretch of one pixel. */
  onMoment: (span: Span) => void;
  onRange: (span: Span) => void;
}

function signButton(sign: string, name: string, onClick: () => void): HTMLElement {
  const node = button(sign, onClick);
  node.setAttribute("aria-label", (node.title = name));
  return node;
}

export class Chart implements Requests {
  readonly root: HTMLElement;
  /** Called when it is zoomed or panned, or drawn anew. */
  onShow?: (span: Span) => void;
  private readonly area = element("div", { class: "area", role: "application", tabindex: "0" });
  private readonly cursor = element("div", { class: "cursor", hidden: "" });
  private readonly marker = element("div", { class: "marker", hidden: "" });
  private readonly tooltip = element("div", { class: "tooltip", role: "status", hidden: "" });
  private readonly overlay = element("div", { class: "overlay" }, this.marker, this.cursor);
  private readonly lanes = element("div", {});
  private readonly caption = element("span", { class: "span" });
  private readonly legend = new Legend(this.rebuild.bind(this));
  private readonly pointers = new Pointers(this);
  private readonly buttons = {
    toRange: button("Zoom to the range", this.zoomToChoice.bind(this)),
    in: signButton("+", "Zoom in", this.zoom.bind(this, 0.5, undefined)),
    out: signButton("−", "Zoom out", this.zoom.bind(this, 2, undefined)),
    earlier: signButton("←", "Earlier", this.panBy.bind(this, -0.5)),
    later: signButton("→", "Later", this.panBy.bind(this, 0.5)),
    all: button("Whole run", this.showAll.bind(this)),
  };
  private picture: Picture | undefined;
  private chosen: Span | undefined;
  private shown: Span;

  constructor(
    private plot: Plot,
    controls: Child[] = [],
    private readonly listener?: Listener,
  ) {
    this.shown = plot.axis.opening;
    const help = listener ? HELP.inspecting : HELP.zooming;
    this.area.setAttribute("aria-label", `Timeline. ${help.keys}`);
    this.overlay.append(this.tooltip);
    this.pointers.follow(this.overlay);
    followKeys(this.area, this);
    this.root = element(
      "figure",
      { class: "chart" },
      element(
        "div",
        { class: "toolbar" },
        ...controls,
        element("div", { class: "zoom" }, ...Object.values(this.buttons)),
      ),
      this.legend.root,
      this.area,
      this.lanes,
      element(
        "figcaption",
        {},
        this.caption,
        element(
          "span",
          { class: "by-pointer" },
          help.pointer,
          element("span", { class: "by-mouse" }, " Ctrl+wheel zooms, Shift+drag pans."),
          element("span", { class: "by-touch" }, " Two fingers zoom and pan."),
        ),
        element("span", { class: "by-keys" }, help.keys),
      ),
    );
    this.legend.list(plot.curves);

    // Also called when the chart first gets a width, as it is added to the page or revealed.
    new ResizeObserver(this.rebuild.bind(this)).observe(this.area);
    DARK_SCHEME.addEventListener("change", this.rebuild.bind(this));
  }

  get span(): Span {
    return this.shown;
  }

  /** What was marked goes, since it was a place on the old axis. */
  draw(plot: Plot, span: Span): void {
    [this.plot, this.shown, this.chosen] = [plot, span, undefined];
    this.legend.list(plot.curves);
    this.rebuild();
  }

  show(wanted: Span): void {
    const { axis } = this.plot;
    const end = Math.max(wanted.end, wanted.start + SHORTEST_SPAN);
    const span = (this.shown = confined({ ...wanted, end }, axis.whole));
    const { buttons } = this;
    // Not `disabled`, which would take the focus away from who zooms by keyboard.
    const disable = (node: HTMLElement, is: boolean) => {
      node.setAttribute("aria-disabled", String(is));
    };
    disable(buttons.earlier, span.start <= axis.whole.start);
    disable(buttons.later, span.end >= axis.whole.end);
    for (const node of [buttons.out, buttons.all]) disable(node, span === axis.whole);
    const ends = [span.start, span.end].map((x) => axis.text(x, lengthOf(span) / 1000));
    this.caption.textContent = `${[...new Set(ends)].join(" to ")}, ${axis.meaning}`;
    this.picture?.show(span);
    this.point(null);
    this.mark(this.chosen);
    this.onShow?.(span);
  }

  /** A range, or a moment if it has no length. */
  mark(chosen: Span | undefined): void {
    this.chosen = chosen;
    const isRange = chosen !== undefined && lengthOf(chosen) > 0;
    this.buttons.toRange.hidden = !isRange;
    this.place(chosen);
  }

  focus(): void {
    this.area.focus({ preventScroll: true });
  }

  columns(): number {
    return this.picture?.columns ?? 1;
  }

  point(column: number | null): void {
    const { tooltip, cursor, picture } = this;
    tooltip.hidden = cursor.hidden = column === null;
    if (column === null || !picture) return;
    tooltip.replaceChildren(element("div", {}, ...picture.readings(column)));
    cursor.style.left = `${column}px`;
    // It may cover the axes, but must not leave the chart.
    const { left, width } = this.area.getBoundingClientRect();
    const first = left - this.overlay.getBoundingClientRect().left;
    tooltip.style.maxWidth = `${width}px`;
    const own = tooltip.getBoundingClientRect().width;
    const beside = column > picture.columns / 2 ? column - TOOLTIP_GAP - own : column + TOOLTIP_GAP;
    tooltip.style.left = `${Math.max(Math.min(beside, first + width - own), first)}px`;
  }

  sweep(from: number, to: number): void {
    this.place(this.between(from, to));
  }

  cancelSweep(): void {
    this.place(this.chosen);
  }

  chooseMoment(column: number): void {
    if (this.picture) this.listener?.onMoment(this.picture.spanNear(column));
  }

  chooseRange(from: number, to: number): void {
    if (this.listener) this.listener.onRange(this.between(from, to));
    else this.show(this.between(from, to));
  }

  markRange(from: number, to: number): void {
    if (this.listener) this.listener.onRange(this.between(from, to));
    else this.mark(this.between(from, to));
  }

  confirm(column: number): void {
    if (this.listener) this.chooseMoment(column);
    else this.zoomToChoice();
  }

  zoom(factor: number, column?: number): void {
    const { span, chosen = span } = this;
    const middle = (one: Span) => (one.start + one.end) / 2;
    const length = Math.max(lengthOf(span) * factor, SHORTEST_SPAN);
    const isInView = middle(chosen) >= span.start && middle(chosen) <= span.end;
    const fixed = column === undefined ? middle(isInView ? chosen : span) : this.placeOf(column);
    const start = fixed - length * (column === undefined ? 0.5 : column / this.columns());
    this.show({ start, end: start + length });
  }

  pan(columns: number): void {
    this.show(shifted(this.span, this.placeOf(columns) - this.span.start));
  }

  showAll(): void {
    this.show(this.plot.axis.whole);
  }

  private zoomToChoice(): void {
    if (this.chosen) this.show(this.chosen);
    // Where nothing is inspected, the range has served.
    if (!this.listener) this.mark(undefined);
  }

  private panBy(share: number): void {
    this.pan(share * this.columns());
  }

  private placeOf(column: number): number {
    return this.span.start + (lengthOf(this.span) * column) / this.columns();
  }

  private between(one: number, other: number): Span {
    return {
      start: this.placeOf(Math.min(one, other)),
      end: this.placeOf(Math.max(one, other) + 1),
    };
  }

  private place(chosen: Span | undefined): void {
    const { marker, span } = this;
    marker.hidden = !chosen || chosen.end < span.start || chosen.start > span.end;
    if (!chosen) return;
    const percent = (length: number) => `${100 * Math.max(length / lengthOf(span), 0)}%`;
    marker.classList.toggle("moment", lengthOf(chosen) === 0);
    marker.style.left = percent(chosen.start - span.start);
    marker.style.right = percent(span.end - chosen.end);
  }

  private rebuild(): void {
    this.picture?.destroy();
    this.picture = undefined;
    if (this.area.clientWidth === 0) return;
    const curves = this.plot.curves.filter((curve) => this.legend.shows(curve));
    this.picture = new Picture(this.plot, curves, this.area, this.overlay);
    this.lanes.replaceChildren(...this.picture.lanes.map(({ root }) => root));
    for (const { canvas } of this.picture.lanes) this.pointers.follow(canvas);
    this.show(this.span);
  }
}
