// All the GPUs of a job on one scale, since each one's own chart has a scale of its own.
import { max } from "d3-array";
import { scaleLinear } from "d3-scale";
import { type Child, element } from "../dom";
import { comparisonOf, type Measure, troublesText } from "../model/comparison";
import { layerOf, type Memory } from "../model/memories";
import type { GpuComparison, Layer, Run } from "../model/page";
import { activeSpan, covering, envelopeOf, padded, type Span } from "../model/timeline";
import { capitalised, deviceText, numberText, secondsText, sizeText } from "../model/words";
import { shape } from "../svg";
import { differencesView, idleView, ratioText } from "./overview-words";
import { appendFirst, muted, size } from "../widgets/parts";

// With more GPUs than this, all get a bar, and those that differ come first among the charts.
const CHARTED = 16;
const COLUMNS = 120;

interface Scene {
  measure: Measure;
  /** The layer whose peak is compared. */
  layerIn: (gpu: Memory) => Layer | undefined;
  span: Span;
  top: number;
  odd: Set<Memory>;
  /** A button that opens a GPU's detail. */
  way: (gpu: Memory, attributes: Record<string, string>, ...content: Child[]) => HTMLElement;
}

function sparkline(gpu: Memory, { measure, layerIn, span, top }: Scene): SVGElement {
  const y = scaleLinear([0, top], [100, 0]);
  const timeline = gpu.layers.find(({ layer }) => layer === layerIn(gpu))?.timeline;
  const levels = timeline ? envelopeOf(timeline, gpu.process.seconds, span, COLUMNS).greatest : [];
  const steps = levels.map((bytes) => `V${y(bytes ?? 0).toFixed(1)}h1`).join("");
  return shape(
    "svg",
    { viewBox: `0 0 ${COLUMNS} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
    shape("path", { class: "level", d: `M0 100${steps}V100z` }),
    shape("path", { class: "median", d: `M0 ${y(measure.median)}H${COLUMNS}` }),
  );
}

function toneOf(gpu: Memory, { odd }: Scene): string {
  return odd.has(gpu) ? "odd" : "usual";
}

// "GPU 0 of rank 41" would wrap, and begin with what all ranks have in common.
function nameView(gpu: Memory): HTMLElement {
  const { rank, device, title } = gpu;
  if (rank === null || title !== deviceText(gpu)) return element("b", {}, capitalised(title));
  return element(
    "span",
    {},
    element("b", {}, `Rank ${rank}`),
    muted(` ${deviceText({ rank: null, device })}`),
  );
}

function tile(gpu: Memory, scene: Scene): HTMLElement {
  const { of, median, odd } = scene.measure;
  const ratio = odd.includes(gpu) && ratioText(of(gpu), median);
  return scene.way(
    gpu,
    { class: `tile ${toneOf(gpu, scene)}` },
    nameView(gpu),
    sparkline(gpu, scene),
    element("span", {}, "peak ", size(of(gpu)), ratio && element("b", {}, ` ${ratio}`)),
    element("b", { class: "bad" }, troublesText(gpu)),
  );
}

/** One stop for the Tab key, within which the arrow keys move. */
function strip(gpus: Memory[], scene: Scene): HTMLElement {
  const bars = gpus.map((gpu, at) => {
    const peak = scene.measure.of(gpu);
    const words = [capitalised(gpu.title), `peak ${sizeText(peak)}`, troublesText(gpu)];
    const label = words.filter(Boolean).join(", ");
    const level = element("span", {});
    level.style.height = `${(100 * peak) / scene.top}%`;
    const about = { class: toneOf(gpu, scene), title: label, "aria-label": label };
    return scene.way(gpu, { ...about, tabindex: at === 0 ? "0" : "-1" }, level);
  });
  const name = "Each GPU's peak. Arrow keys move.";
  const all = element("div", { class: "strip", role: "group", "aria-label": name }, ...bars);
  const order = `from ${gpus[0]?.title ?? ""} to ${gpus.at(-1)?.title ?? ""}`;
  const key = `Each bar is a peak, ${order}.${scene.odd.size > 0 ? " Those that stand out are underlined." : ""}`;
  const readout = muted(key);
  for (const type of ["pointerleave", "focusout"]) {
    all.addEventListener(type, () => {
      readout.textContent = key;
    });
  }
  for (const type of ["pointerover", "focusin"]) {
    all.addEventListener(type, ({ target }) => {
      readout.textContent = (target as Element).closest("button")?.title ?? readout.textContent;
    });
  }
  all.addEventListener("keydown", (event) => {
    const from = event.target as HTMLElement;
    const inRow = bars.filter(({ offsetTop }) => offsetTop === bars[0]?.offsetTop).length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -inRow, ArrowDown: inRow }[event.key];
    const next = step === undefined ? undefined : bars[bars.indexOf(from) + step];
    if (!next) return;
    event.preventDefault();
    [from.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  });
  return element("div", {}, all, element("p", {}, readout));
}

export function overviewSection(
  run: Run,
  given: GpuComparison,
  memories: Memory[],
  open: (memory: Memory) => void,
): HTMLElement {
  const { length } = run.summary.processes;
  const comparison = comparisonOf(given, memories);
  const { gpus, idle, inLayer, whole, troubled } = comparison;
  // Where the tensors are alike and the rest is not, the rest is what there is to see.
  const measure = inLayer.odd.length > 0 || whole.odd.length === 0 ? inLayer : whole;
  const layerIn = (gpu: Memory) =>
    measure === inLayer
      ? given.layer
      : gpu.layers.find((one) => one.peak_bytes === whole.of(gpu))?.layer;
  const counted = gpus.flatMap((gpu) => (layerOf(gpu, "tensor") ?? gpu.layers[0])?.timeline ?? []);
  const rare = troubled.flatMap((one) => (one.gpus.length <= gpus.length / 2 ? one.gpus : []));
  const differing = [...measure.odd, ...whole.odd];
  const scene: Scene = {
    measure,
    layerIn,
    span: padded(covering(counted.map(activeSpan)), 0.02),
    top: max(gpus, measure.of) || 1,
    // A fault on a few GPUs matters more than any difference in peaks.
    odd: new Set(rare.length > 0 ? rare : differing),
    way: (gpu, attributes, ...content) => {
      const node = element("button", { type: "button", ...attributes }, ...content);
      node.addEventListener("click", () => {
        open(gpu);
      });
      return node;
    },
  };
  const link = (gpu: Memory) => scene.way(gpu, { class: "link" }, gpu.title);
  const isMany = gpus.length > CHARTED;
  const leading = [
    ...[...new Set([...rare, ...differing])].slice(0, CHARTED / 2 - 1),
    measure.middle ?? [],
  ].flat();
  const tiles = element("div", { class: "tiles" });
  const more = isMany
    ? appendFirst(tiles, [...new Set([...leading, ...gpus])], CHARTED / 2, (gpu) =>
        tile(gpu, scene),
      )
    : appendFirst(tiles, gpus, CHARTED, (gpu) => tile(gpu, scene));
  const key = muted(
    `${capitalised(measure.what)} from ${secondsText(scene.span.start)} to `,
    `${secondsText(scene.span.end)}, all on one scale up to `,
    size(scene.top),
    ". The dashed line is the median peak. Choose one to see it in detail.",
  );
  return element(
    "section",
    { class: "overview" },
    element(
      "h2",
      {},
      "All GPUs",
      muted(length > 1 && ` as ${numberText(length)} processes use them`),
    ),
    differencesView(comparison, link),
    isMany && strip(gpus, scene),
    tiles,
    more,
    idleView(idle, link),
    element("p", { class: "key" }, key),
  );
}
