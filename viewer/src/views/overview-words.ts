// Says which GPUs differ from the others, or that none does.
import { extent, sum } from "d3-array";
import { type Child, element } from "../dom";
import type { Comparison, Measure } from "../model/comparison";
import { type Memory, peakOf } from "../model/memories";
import { capitalised, numberText } from "../model/words";
import { size } from "../widgets/parts";

const NAMED = 3;

type Link = (gpu: Memory) => Node;

function namesOf(gpus: Memory[], link: Link): Child[] {
  const named = gpus.slice(0, gpus.length > NAMED + 1 ? NAMED : gpus.length);
  const names: Child[] = named.map(link);
  if (named.length < gpus.length) names.push(`${numberText(gpus.length - named.length)} more`);
  return names.flatMap((name, at) => [at > 0 && (at < names.length - 1 ? ", " : " and "), name]);
}

/** As "3.1×", "+25%" or "−40%". */
export function ratioText(bytes: number, median: number): string {
  if (median === 0) return "";
  const ratio = bytes / median;
  if (ratio >= 2) return `${ratio < 10 ? ratio.toFixed(1) : numberText(Math.round(ratio))}×`;
  return `${ratio < 1 ? "−" : "+"}${Math.round(100 * Math.abs(ratio - 1))}%`;
}

function rangeOf(gpus: Memory[], { of }: Measure): Child[] {
  const [least = 0, most = 0] = extent(gpus, of);
  const [low, high] = [size(least), size(most)];
  return low.textContent === high.textContent ? [high] : [low, " to ", high];
}

function peakSentences(all: Memory[], odd: Memory[], measure: Measure, link: Link) {
  const { what, of, median } = measure;
  const usual = all.length === 2 ? "the other's " : "the median of ";
  const sides = {
    above: odd.filter((gpu) => of(gpu) > median),
    below: odd.filter((gpu) => of(gpu) < median),
  };
  return Object.entries(sides).flatMap(([side, gpus]): Child[][] => {
    const [first] = gpus;
    if (!first) return [];
    const ratio = gpus.length === 1 && ratioText(of(first), median);
    const against = [`, ${side} ${usual}`, size(median), ratio && ` (${ratio})`, "."];
    return [
      [...namesOf(gpus, link), `: ${what} peaked at `, ...rangeOf(gpus, measure), ...against],
    ];
  });
}

export function idleView(idle: Memory[], link: Link): Child {
  if (idle.length === 0) return null;
  const bytes = sum(idle, peakOf);
  const contexts = bytes > 0 ? [" CUDA's contexts there took ", size(bytes), " in all."] : [];
  const names = namesOf(idle, link);
  return element("p", {}, "Left out, since nothing was allocated: ", ...names, ".", ...contexts);
}

export function differencesView(comparison: Comparison, link: Link): HTMLElement {
  const { gpus: all, inLayer, whole, troubled } = comparison;
  const every = all.length === 2 ? "both" : `all ${numberText(all.length)}`;
  const troubles = troubled.map(({ troubles, gpus }): Child[] => {
    const name = element("b", { class: "bad" }, capitalised(troubles));
    if (gpus.length === all.length) return [name, ` on ${every}.`];
    return [name, troubled.length === 1 ? " only on " : " on ", ...namesOf(gpus, link), "."];
  });
  const told = new Set(inLayer.odd);
  const elsewhere = whole.odd.filter((gpu) => !told.has(gpu));
  const peaks = [
    ...peakSentences(all, inLayer.odd, inLayer, link),
    ...peakSentences(all, elsewhere, whole, link),
  ];
  if (peaks.length === 0) {
    const isAlike = troubled.every(({ gpus }) => gpus.length === all.length);
    const even = isAlike ? `${capitalised(every)} are alike: ` : "The peaks are alike: ";
    peaks.push([
      element("b", {}, inLayer.isEven ? even : "The peaks vary, and none stands out: "),
      `${inLayer.what} peaked at `,
      ...rangeOf(all, inLayer),
      inLayer.isEven ? " on each." : ".",
    ]);
  }
  const items = [...troubles, ...peaks].map((words) => element("li", {}, ...words));
  return element("ul", { class: "differences" }, ...items);
}
