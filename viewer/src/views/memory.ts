// One device of a report: its timeline, its layers and the lines that held it.
import { Chart } from "../chart/chart";
import { swatch } from "../chart/tooltip";
import { element } from "../dom";
import { isRoutine, type Memory, type MemoryLayer, peakOf } from "../model/memories";
import type { Layer } from "../model/page";
import { memoryPlot } from "../model/plot";
import { capitalised, LAYER_WORDS, numberText } from "../model/words";
import { kindsTable } from "./kinds";
import { linesTable } from "./lines";
import { type Choice, type Column, muted, onRequest, size, switcher, table } from "./parts";
import { sumView } from "./sum";

const LINES_SHOWN = 6;

// The driver layer's lines leave out PyTorch's cache, whose tensors have lines of their own.
const HOLDERS: Record<Layer, string> = {
  tensor: "Tensors",
  reserved: "Reserved",
  driver: "Other CUDA memory",
  process: "Context and code",
  imported: "Imported",
  pinned: "Pinned",
  resident: "Resident",
};

export function anchorOf({ process_index, device }: Memory): string {
  return `process-${process_index}-${device === null ? "host" : `gpu-${device}`}`;
}

function layersTable(layers: MemoryLayer[]): HTMLElement {
  const count = (value: number | null) => (value === null ? size(null) : numberText(value));
  const columns: Column<MemoryLayer>[] = [
    {
      heading: "Memory",
      kind: "text",
      cell: ({ layer }) => [
        swatch(layer),
        element("b", {}, LAYER_WORDS[layer].name),
        muted(` ${LAYER_WORDS[layer].meaning}`),
      ],
    },
    { heading: "Peak", kind: "figure", cell: (layer) => size(layer.peak_bytes) },
    { heading: "At the end", kind: "figure", cell: (layer) => size(layer.final_bytes) },
    { heading: "Allocations", kind: "figure", cell: (layer) => count(layer.allocations) },
    { heading: "Frees", kind: "figure", cell: (layer) => count(layer.frees) },
  ];
  return table("Layers", columns, layers);
}

function momentsOf(layer: MemoryLayer): Choice[] {
  if (layer.lines_at_peak.length + layer.lines_at_end.length === 0) return [];
  const moments = [
    { name: "at the peak", lines: layer.lines_at_peak },
    { name: "at the end", lines: layer.lines_at_end },
  ];
  return moments.map(({ name, lines }) => {
    const total = lines.reduce((sum, line) => sum + line.bytes, 0);
    const label = `${HOLDERS[layer.layer]} ${name}`;
    return { label, view: () => linesTable(label, lines, total, LINES_SHOWN) };
  });
}

export function memorySection(memory: Memory, all: Memory[]): HTMLElement {
  const { model, capacity } = memory;
  const about = muted(" ", model, model !== null && capacity !== null && ", ");
  if (capacity !== null) about.append(size(capacity));
  const heading = element("h2", {}, capitalised(memory.title), about);
  const section = element("section", { id: anchorOf(memory), class: "memory" }, heading);
  const plot = memoryPlot(memory, all);
  if (plot.curves.length === 0) {
    section.append(element("p", { class: "muted" }, "Nothing was allocated here."));
    return section;
  }
  const overTime = () => element("div", {}, new Chart(plot).root, layersTable(memory.layers));
  if (isRoutine(memory)) {
    const title = [
      element("b", {}, capitalised(memory.title)),
      muted(" RAM in use peaked at ", size(peakOf(memory))),
    ];
    return element("section", { id: anchorOf(memory), class: "host" }, onRequest(title, overTime));
  }
  section.append(overTime());
  const sums = memory.sums.map(({ name, sum }) => ({
    label: name,
    view: () => sumView(`Sum ${name.toLowerCase()}`, sum),
  }));
  if (sums.length > 0) {
    section.append(element("h3", {}, "What nvidia-smi's figure is made of"), switcher(sums));
  }
  if (memory.kinds) {
    const kinds = kindsTable("Kinds at the peak", memory.kinds, memory.parts);
    section.append(element("h3", {}, "What the tensors were for, at their peak"), kinds);
  }
  const moments = memory.layers.flatMap(momentsOf);
  if (moments.length > 0) {
    section.append(element("h3", {}, "Which lines held the memory"), switcher(moments));
  }
  return section;
}
