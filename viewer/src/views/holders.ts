// What keeps memory alive: one holder, and the table of them at a failure.
import { element } from "../dom";
import type { AgedHolder, Holder } from "../model/page";
import { ageLabel, shareText } from "../model/words";
import { bar, type Column, muted, size, table } from "../widgets/parts";

export function holderView({ path, note }: Holder): HTMLElement {
  return element("div", {}, element("code", {}, path), note && element("div", {}, muted(note)));
}

function ageView({ age }: AgedHolder): HTMLElement {
  const { name, meaning } = ageLabel(age);
  return element(age === "left-over" ? "b" : "span", { title: meaning }, name);
}

export function holdersTable(name: string, holders: AgedHolder[], total: number): HTMLElement {
  const columns: Column<AgedHolder>[] = [
    { heading: "Held", kind: "figure", cell: ({ bytes }) => size(bytes) },
    {
      heading: "Share",
      kind: "name",
      cell: ({ bytes }) => [bar(bytes, total), shareText(bytes, total)],
    },
    { heading: "Age", kind: "name", cell: ageView },
    { heading: "Held by", kind: "text", cell: holderView },
  ];
  return table(name, columns, holders, 5);
}
