import { type Child, element } from "../dom";
import { memoriesOf, type Memory, peakOf } from "../model/memories";
import type { Growth, ReportPage, Summary } from "../model/page";
import { card, CARDS_SHOWN } from "./cards";
import { Devices } from "./devices";
import { explainsFailure, failureCards } from "./failures";
import { findingCard } from "./findings";
import { overviewSection } from "./overview";
import { list, size } from "../widgets/parts";
import { commandText, isSimulated, notices, processesSection, simulatedNotice } from "./processes";

function allClear(summary: Summary, gpus: Memory[]): HTMLElement {
  const [fullest] = [...gpus].sort((one, other) => peakOf(other) - peakOf(one));
  const layer = fullest?.layers.find((one) => one.peak_bytes > 0);
  const body: Child[] =
    fullest && layer
      ? [
          `${layer.layer === "tensor" ? "Tensors" : "Memory"} peaked at `,
          size(layer.peak_bytes),
          ` on ${fullest.title}${gpus.length > 1 ? ", the fullest" : ""}.`,
        ]
      : ["No GPU memory was allocated."];
  const title = `No leak or other fault was found${summary.job.complete ? "" : " in what was recorded"}`;
  // A job that was killed, or whose trace has gaps, is not known to be well.
  const tone = notices(summary).length > 0 ? "plain" : "good";
  // The section of the peak follows, with the same figure.
  const isToldBelow = gpus.length === 1 && fullest?.peak;
  return card("clear", tone, [title], !isToldBelow && element("p", {}, ...body));
}

function verdicts({ run, no_fault }: ReportPage, gpus: Memory[], devices: Devices): Child[] {
  const { summary } = run;
  const show = devices.showEvidence.bind(devices);
  const cards = (all: Growth[]) => list(all, CARDS_SHOWN, (one) => findingCard(summary, one, show));
  const isClear = no_fault && summary.failures.every(({ survived }) => survived);
  return [
    isClear ? allClear(summary, gpus) : cards(summary.findings),
    cards(summary.unclear_growth),
  ];
}

export function reportView(page: ReportPage): Child[] {
  const { run, comparison } = page;
  const { summary } = run;
  const memories = memoriesOf(run);
  const gpus = memories.filter((memory) => memory.device !== null);
  const devices = new Devices(run, memories);
  const failures = element("div", {}, ...failureCards(run));
  const isExplained = explainsFailure(summary.findings);
  return [
    element("h1", {}, "GPU memory of ", element("code", {}, commandText(summary))),
    isSimulated(summary) && simulatedNotice("This job ran"),
    ...notices(summary),
    ...verdicts(page, gpus, devices),
    !isExplained && failures,
    comparison && overviewSection(run, comparison, memories, devices.open.bind(devices)),
    devices.picker,
    devices.isPeakFirst && devices.peak,
    devices.timeline,
    isExplained && failures,
    !devices.isPeakFirst && devices.peak,
    devices.figures,
    processesSection(summary, "Recorded"),
  ];
}
