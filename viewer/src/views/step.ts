// The picture of one step. Its legend gives the figures of the peak, or of the point that is looked at.
import { sum } from "d3-array";
import { swatch } from "../chart/legend";
import { type Child, element } from "../dom";
import type { Stage } from "../model/page";
import { pointAt, sizeTicks, type Step } from "../model/step";
import { sizeText } from "../model/words";
import { shape } from "../svg";
import { size } from "../widgets/parts";

const STAGE_WORDS: Record<Stage, { label: string; moment: string }> = {
  forward: { label: "Forward", moment: "In the forward pass" },
  backward: { label: "Backward", moment: "In the backward pass" },
  optimizer: { label: "Optimizer", moment: "In the optimizer's step" },
  none: { label: "", moment: "Outside the passes" },
};

const KEY_STRIDES: Record<string, number> = {
  ArrowLeft: -1,
  ArrowRight: 1,
  PageUp: -10,
  PageDown: 10,
  Home: -Infinity,
  End: Infinity,
};

/** Puts a node at shares of its parent's size. */
function placed(node: HTMLElement, shares: Record<string, number>): HTMLElement {
  for (const [side, share] of Object.entries(shares)) {
    node.style.setProperty(side, `${100 * share}%`);
  }
  return node;
}

function middleOf({ edges }: Step, point: number): number {
  return ((edges[point] ?? 0) + (edges[point + 1] ?? 0)) / 2;
}

/** Each band reaches down to the axis and covers those above it, so that no seam shows. */
function bandsView({ bands, edges, totals }: Step, highest: number): SVGElement {
  const paths = bands.map(({ curve }, place) => {
    const beneath = bands.slice(0, place + 1);
    const outline = totals.map((_, point) => {
      const top = 1 - sum(beneath, ({ bytes }) => bytes[point]) / highest;
      return `V${top}H${edges[point + 1] ?? 1}`;
    });
    return shape("path", { d: `M0 1${outline.join("")}V1Z`, fill: `var(--${curve.tone})` });
  });
  const frame = { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" };
  return shape("svg", frame, ...paths.reverse());
}

function marks(step: Step, highest: number, peakName: string): HTMLElement[] {
  const ticks = sizeTicks(highest).map((bytes) =>
    placed(element("span", { class: "tick" }, sizeText(bytes)), { bottom: bytes / highest }),
  );
  const stages = step.spans.map(({ stage, start, end }) =>
    placed(element("span", { class: "stage" }, STAGE_WORDS[stage].label), {
      left: start,
      width: end - start,
    }),
  );
  const left = middleOf(step, step.peak);
  const name = placed(element("span", { class: "summit" }, peakName), { left });
  // So it stays within the picture's width at either end.
  name.style.transform = `translateX(${-100 * left}%)`;
  return [...ticks, ...stages, name, placed(element("span", { class: "arrow" }), { left })];
}

function momentText({ stages, peak }: Step, point: number): string {
  return point === peak ? "At the peak" : STAGE_WORDS[stages[point] ?? "none"].moment;
}

function readings(step: Step, point: number): HTMLElement[] {
  const row = (bytes: number | undefined, title: string, ...name: Child[]) =>
    element("div", { title }, element("span", {}, ...name), " ", size(bytes ?? 0));
  const kinds = step.bands.map(({ curve, bytes }) =>
    row(bytes[point], curve.about, swatch(curve), curve.label),
  );
  return [row(step.totals[point], "", momentText(step, point)), ...kinds.reverse()];
}

export function stepView(step: Step, peakName: string): HTMLElement {
  const last = step.totals.length - 1;
  const highest = Math.max(step.totals[step.peak] ?? 0, 1);
  const cursor = element("span", { class: "point" });
  const legend = element("div", { class: "readings" });
  const slider = {
    class: "plot",
    tabindex: "0",
    role: "slider",
    "aria-label": "Tensors by kind through one step",
    "aria-valuemin": "0",
    "aria-valuemax": String(last),
  };
  const plot = element(
    "div",
    slider,
    bandsView(step, highest),
    ...marks(step, highest, peakName),
    cursor,
  );

  let shown = step.peak;
  const show = (point: number) => {
    shown = Math.min(Math.max(point, 0), last);
    const rows = readings(step, shown);
    legend.replaceChildren(...rows);
    cursor.hidden = shown === step.peak;
    placed(cursor, { left: middleOf(step, shown) });
    plot.setAttribute("aria-valuenow", String(shown));
    plot.setAttribute("aria-valuetext", rows.map((row) => row.textContent).join(", "));
  };
  const follow = ({ clientX }: PointerEvent) => {
    const { left, width } = plot.getBoundingClientRect();
    show(pointAt(step, (clientX - left) / width));
  };
  const rest = () => {
    show(step.peak);
  };
  plot.addEventListener("pointerdown", follow);
  plot.addEventListener("pointermove", follow);
  plot.addEventListener("pointerleave", ({ pointerType }) => {
    // A finger leaves whenever it is lifted.
    if (pointerType !== "touch") rest();
  });
  plot.addEventListener("blur", rest);
  plot.addEventListener("keydown", (event) => {
    const stride = KEY_STRIDES[event.key];
    if (event.key === "Escape") rest();
    if (stride === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    show(shown + stride);
  });
  rest();

  const help =
    "One step, measured in allocations and not in time. Point at it, or press ← →, for its figures.";
  return element("figure", { class: "step" }, plot, legend, element("figcaption", {}, help));
}
