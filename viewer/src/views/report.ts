import { type Child, element } from "../dom";
import {
  layerOf,
  memoriesOf,
  type Memory,
  peakOf,
  troubledFirst,
  troublesOf,
} from "../model/memories";
import type { Run, Summary } from "../model/page";
import { capitalised } from "../model/words";
import { card, CARDS_SHOWN } from "./cards";
import { failureCards } from "./failures";
import { findingCard, unclearGrowthCard } from "./findings";
import { anchorOf, memorySection } from "./memory";
import { bar, type Column, list, size, table } from "./parts";
import { phasesSection } from "./phases";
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
  const title = "No leak or other fault was found";
  // A job that was killed, or whose trace has gaps, is not known to be well.
  const tone = notices(summary).length > 0 ? "plain" : "good";
  return card("clear", tone, [title], element("p", {}, ...body));
}

function verdicts(run: Run, gpus: Memory[]): HTMLElement[] {
  const { summary } = run;
  const hasFailed = summary.failures.some((failure) => !failure.survived);
  if (summary.findings.length + summary.unclear_growth.length === 0 && !hasFailed)
    return [allClear(summary, gpus), ...failureCards(run)];
  const findings = list(summary.findings, CARDS_SHOWN, (one) => findingCard(summary, one));
  const unclear = list(summary.unclear_growth, CARDS_SHOWN, (one) =>
    unclearGrowthCard(summary, one),
  );
  return [findings, unclear, ...failureCards(run)];
}

// Each chart has its own scale, so this is where devices are compared.
function overview(gpus: Memory[]): HTMLElement {
  const greatest = Math.max(...gpus.map(peakOf));
  const columns: Column<Memory>[] = [
    {
      heading: "Device",
      kind: "name",
      cell: (gpu) => element("a", { href: `#${anchorOf(gpu)}` }, capitalised(gpu.title)),
    },
    {
      heading: "Tensor peak",
      kind: "figure",
      cell: (gpu) => size(layerOf(gpu, "tensor")?.peak_bytes ?? null),
    },
    { heading: "Peak in all", kind: "figure", cell: (gpu) => size(peakOf(gpu)) },
    {
      heading: "Compared",
      kind: "text",
      cell: (gpu) => [
        bar(peakOf(gpu), greatest),
        element("b", { class: "bad" }, troublesOf(gpu).join(", ")),
      ],
    },
    { heading: "Capacity", kind: "figure", cell: (gpu) => size(gpu.capacity) },
  ];
  const heading = element("h2", {}, "All devices");
  return element("section", { class: "overview" }, heading, table("Devices", columns, gpus));
}

export function reportView(run: Run): Child[] {
  const { summary } = run;
  const memories = memoriesOf(run);
  const gpus = memories.filter((memory) => memory.device !== null);
  return [
    element("h1", {}, "GPU memory of ", element("code", {}, commandText(summary))),
    isSimulated(summary) && simulatedNotice("This job ran"),
    ...notices(summary),
    ...verdicts(run, gpus),
    gpus.length > 1 && overview(gpus),
    ...troubledFirst(memories).map((memory) => memorySection(memory, memories)),
    phasesSection(summary),
    processesSection(summary, "Recorded"),
  ];
}
