// One set of holdings as a flame graph and a table, which share a search and a zoom.
import { sum } from "d3-array";
import { button, type Child, element } from "../dom";
import type { Detail } from "../model/detail";
import { countText, shareText } from "../model/words";
import { muted, size } from "../widgets/parts";
import { branchOf, changeTree } from "./branches";
import { Flame } from "./flame";
import type { Holding } from "./moments";
import { type Row, rowsOf } from "./rows";
import { pathsOf, type Search, searchFor } from "../model/stacks";
import { change, placeOf } from "./steps";
import { LineTable } from "./table";

function key(tone: string, name: string): HTMLElement {
  return element("span", { class: "flame-key" }, element("i", { class: tone }), name);
}

export class Breakdown {
  readonly root: HTMLElement;
  private readonly words = element("input", {
    type: "search",
    placeholder: "Search files, functions, source and phases",
    "aria-label": "Search the stacks",
  });
  private readonly unfolded = element("input", { type: "checkbox" });
  private readonly narrowing = element("p", { class: "narrowing", role: "status" });
  private readonly flame = new Flame(() => {
    this.list();
  });
  private readonly table: LineTable;
  private readonly paths;
  private holdings: Holding[] = [];
  /** Null for changes. */
  private total: number | null = 0;
  private search: Search | undefined;

  constructor(private readonly detail: Detail) {
    this.table = new LineTable(detail);
    this.paths = { folded: pathsOf(detail, true), whole: pathsOf(detail, false) };
    this.words.addEventListener("input", () => {
      const words = this.words.value.trim();
      this.search = words ? searchFor(detail, words) : undefined;
      this.flame.light(this.search);
      this.list();
    });
    this.unfolded.addEventListener("change", () => {
      this.show(this.holdings, this.total);
    });
    const tools = element(
      "div",
      { class: "inspector-tools" },
      this.words,
      element("label", {}, this.unfolded, " Show library frames"),
      muted(
        key("own", "your code"),
        key("library", "libraries"),
        "Callers are above. Click to zoom.",
      ),
    );
    this.root = element("div", {}, tools, this.flame.root, this.narrowing, this.table.root);
  }

  show(holdings: Holding[], total: number | null): void {
    [this.holdings, this.total] = [holdings, total];
    const pathOf = this.unfolded.checked ? this.paths.whole : this.paths.folded;
    const tree = total === null ? changeTree(holdings, pathOf) : branchOf("all", holdings);
    this.flame.show(tree, pathOf, total === null);
    this.list();
  }

  private list(): void {
    const { search, total } = this;
    const zoomed = this.flame.trail.at(-1)?.holdings ?? [];
    const kept = search ? zoomed.filter(({ site }) => search(site) !== undefined) : zoomed;
    const rows = rowsOf(this.detail, kept);
    this.narrowing.replaceChildren(element("span", {}, ...this.narrowingOf(rows)));
    this.table.show({ rows, total, search });
  }

  private narrowingOf(rows: Row[]): Child[] {
    const [root, ...zooms] = this.flame.trail;
    const top = zooms.at(-1);
    if (!root || (!top && !this.search)) return [];
    const bytes = sum(rows, (row) => row.bytes);
    const amount =
      this.total === null
        ? [change(bytes)]
        : [size(bytes), `, ${shareText(bytes, this.total)} of all`];
    const zoomOut = button("Zoom out", () => {
      this.flame.zoom([root]);
    });
    return [
      rows.length > 0 ? countText(rows.length, "line") : "No line",
      top && ` under “${placeOf(top.step)}”`,
      this.search && ` with “${this.words.value.trim()}” in the stack or phase`,
      ...(rows.length > 0 ? [": ", ...amount] : []),
      ". ",
      top && zoomOut,
    ];
  }
}
