// How each process was set up, and what each of its phases did to the memory.
import { type Child, element } from "../dom";
import type { Phase, Summary } from "../model/page";
import { changeText, numberText, processText } from "../model/words";
import { type Column, muted, size, table } from "../widgets/parts";

function net(bytes: number): HTMLElement {
  return element("data", { value: String(bytes) }, bytes === 0 ? "0 B" : changeText(bytes));
}

const COLUMNS: Column<Phase>[] = [
  { heading: "Phase", kind: "text", cell: (phase) => phase.name },
  { heading: "Category", kind: "name", cell: (phase) => muted(phase.category) },
  { heading: "Calls", kind: "figure", cell: (phase) => numberText(phase.calls) },
  { heading: "Peak", kind: "figure", cell: (phase) => size(phase.peak_bytes) },
  { heading: "Net growth", kind: "figure", cell: (phase) => net(phase.net_bytes) },
  {
    heading: "In the first call",
    kind: "figure",
    cell: (phase) => net(phase.net_bytes - phase.net_bytes_after_first),
  },
  {
    heading: "In each later call",
    kind: "figure",
    cell: (phase) =>
      phase.calls > 1 && net(Math.trunc(phase.net_bytes_after_first / (phase.calls - 1))),
  },
];

const LEGEND =
  "Peak: the most in tensors on one GPU meanwhile or, in a program without any, in CUDA memory. " +
  "Net growth: allocated minus freed, in all the calls and on all its GPUs. " +
  "That is no leak where another phase frees it, as with gradients.";

function processView(setUp: string, phases: Phase[]): HTMLElement {
  const body = phases.length > 0 && [
    table("Phases", COLUMNS, phases, 12),
    element("p", { class: "muted" }, LEGEND),
  ];
  return element("div", {}, setUp && element("p", { class: "set-up" }, setUp), ...(body || []));
}

/** Of one process. */
export function phasesView({ phases, processes }: Summary, index: number): Child {
  const process = processes[index];
  const shown = phases.filter((phase) => phase.process_index === index);
  if (!process || (shown.length === 0 && !process.set_up.text)) return null;
  const whose = processes.length > 1 ? ` of ${processText(process)}` : "";
  const heading = element("h2", {}, `Set-up and phases${whose}`);
  return element("section", { class: "phases" }, heading, processView(process.set_up.text, shown));
}
