// One memory of a report: its timeline with the inspector, and the tables that explain it.
import { type Child, element } from "../dom";
import { type Memory, type MemoryLayer } from "../model/memories";
import { capitalised, layerLabel, numberText } from "../model/words";
import { type Column, muted, size, switcher, table } from "../widgets/parts";
import { sumView } from "./sum";

function layersTable(layers: MemoryLayer[]): HTMLElement {
  const count = (value: number | null) => (value === null ? size(null) : numberText(value));
  const columns: Column<MemoryLayer>[] = [
    {
      heading: "Memory",
      kind: "text",
      cell: ({ layer }) => [
        element("b", {}, layerLabel(layer).name),
        muted(` ${layerLabel(layer).meaning}`),
      ],
    },
    { heading: "Peak", kind: "figure", cell: (layer) => size(layer.peak_bytes) },
    { heading: "At the end", kind: "figure", cell: (layer) => size(layer.final_bytes) },
    { heading: "Allocations", kind: "figure", cell: (layer) => count(layer.allocations) },
    { heading: "Frees", kind: "figure", cell: (layer) => count(layer.frees) },
  ];
  return table("Layers", columns, layers);
}

export function memoryHeading({ title, model, capacity }: Memory): HTMLElement {
  const about = muted(" ", model, model !== null && capacity !== null && ", ");
  if (capacity !== null) about.append(size(capacity));
  return element("h2", {}, capitalised(title), about);
}

export function memoryFigures(memory: Memory): Child[] {
  const { layers } = memory;
  const sums = memory.sums.map(({ name, sum }) => ({
    label: name,
    view: () => sumView(`Sum ${name.toLowerCase()}`, sum),
  }));
  return [
    element("h2", {}, `${capitalised(memory.title)} in figures`),
    layersTable(layers),
    sums.length > 0 && element("h3", {}, "What nvidia-smi's figure is made of"),
    sums.length > 0 && switcher(sums),
  ];
}
