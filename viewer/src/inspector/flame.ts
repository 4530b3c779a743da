// Stacks as a flame graph that hangs from the top: callers above, and width for bytes.
import { sum } from "d3-array";
import { type Child, element } from "../dom";
import type { Site } from "../model/detail";
import { countText, shareText } from "../model/words";
import { muted, size } from "../widgets/parts";
import { type Branch, type Cell, layOut } from "./branches";
import { atPointer, Hint } from "./hint";
import type { Search, Step } from "../model/stacks";
import { change, labelOf, signedText, stepView } from "./steps";

const ROW_PIXELS = 22;
// No page has room for words in a smaller share of its width. Above that, inspector.css decides.
const NAMED = 0.04;

interface Drawn {
  node: HTMLElement;
  /** From the root to this one. */
  trail: () => Branch[];
  branch: Branch;
  row: number;
  left: number;
  right: number;
}

function toneOf({ step, isBundle }: Branch): string {
  if (typeof step === "string") return isBundle ? "bundle" : "whole";
  return step.library === null ? "own" : "library";
}

export class Flame {
  private readonly graph = element("div", {
    role: "group",
    "aria-label": "Flame graph. Arrow keys move, Enter zooms in and Escape zooms out.",
  });
  private readonly hint = new Hint(this.graph);
  readonly root = element(
    "div",
    { class: "flame" },
    element("div", { class: "flame-window" }, this.graph),
    this.hint.root,
  );
  /** From the root to the branch that fills the width. */
  trail: Branch[] = [];
  private cells: Drawn[] = [];
  private pathOf: (site: Site) => Step[] = () => [];
  private search: Search | undefined;
  private isChange = false;

  constructor(private readonly onZoom: () => void) {
    this.on("click", (cell) => {
      this.zoom(cell.trail());
    });
    this.on("pointermove", (cell, event) => {
      this.hint.show(atPointer(event), ...this.describe(cell.branch));
    });
    this.on("focusin", (cell) => {
      for (const { node } of this.cells) if (node.tabIndex === 0) node.tabIndex = -1;
      cell.node.tabIndex = 0;
      if (!cell.node.matches(":focus-visible")) return;
      this.hint.show(cell.node.getBoundingClientRect(), ...this.describe(cell.branch));
    });
    this.on("keydown", (cell, event) => {
      if (event.key === "Escape") this.zoom(this.trail.slice(0, 1));
      if (!event.key.startsWith("Arrow")) return;
      event.preventDefault();
      this.neighbour(cell, event.key)?.node.focus();
    });
  }

  show(root: Branch, pathOf: (site: Site) => Step[], isChange: boolean): void {
    [this.trail, this.pathOf, this.isChange] = [[root], pathOf, isChange];
    this.draw();
  }

  /** Lights the part of each cell whose stacks match. */
  light(search: Search | undefined): void {
    this.search = search;
    this.graph.classList.toggle("searched", search !== undefined);
    if (!search) return;
    const found = new Set(this.trail[0]?.holdings.filter(({ site }) => search(site) !== undefined));
    for (const { node, branch } of this.cells) {
      const lit = sum(branch.holdings, (one) => (found.has(one) ? Math.abs(one.bytes) : 0));
      const all = sum(branch.holdings, (one) => Math.abs(one.bytes));
      node.classList.toggle("lit", lit > 0);
      node.style.setProperty("--lit", `${(100 * lit) / all}%`);
    }
  }

  zoom(trail: Branch[]): void {
    this.trail = trail;
    this.draw();
    this.cells[trail.length - 1]?.node.focus();
    this.onZoom();
  }

  private on<Type extends keyof HTMLElementEventMap>(
    type: Type,
    handle: (cell: Drawn, event: HTMLElementEventMap[Type]) => void,
  ): void {
    this.graph.addEventListener(type, (event) => {
      const node = (event.target as Element).closest("button");
      const cell = this.cells.find((one) => one.node === node);
      if (cell) handle(cell, event);
      else this.hint.hide();
    });
  }

  private neighbour(from: Drawn, key: string): Drawn | undefined {
    const row = from.row + Number(key === "ArrowDown") - Number(key === "ArrowUp");
    const cells = this.cells.filter((one) => one.row === row);
    if (row === from.row) return cells[cells.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
    const slack = (from.right - from.left) / 1e6;
    return cells.find((one) => one.right > from.left + slack && one.left < from.right - slack);
  }

  private describe({ step, bytes, holdings }: Branch): Child[] {
    const blocks = sum(holdings, (one) => one.blocks);
    const about = this.isChange
      ? ` and ${signedText(blocks)} block${Math.abs(blocks) === 1 ? "" : "s"}`
      : ` in ${countText(blocks, "block")}, ${shareText(bytes, this.trail[0]?.bytes ?? 0)} of all`;
    return [element("b", {}, this.amount(bytes)), muted(about), stepView(step)];
  }

  private amount(bytes: number): HTMLElement {
    return this.isChange ? change(bytes) : size(bytes);
  }

  private place(branch: Branch, row: number, left: number, right: number, trail: () => Branch[]) {
    const [name, where] = labelOf(branch.step);
    const amount = this.amount(branch.bytes);
    const node = element(
      "button",
      {
        type: "button",
        class: `${toneOf(branch)}${branch.bytes < 0 && branch !== this.trail[0] ? " shrank" : ""}`,
        tabindex: row === this.trail.length - 1 ? "0" : "-1",
        "aria-label": [name, where, amount.textContent].filter(Boolean).join(", "),
      },
      right - left > NAMED && element("bdi", {}, name, where && element("span", {}, where)),
      right - left > NAMED && amount,
    );
    node.classList.toggle("above", row < this.trail.length - 1);
    node.style.top = `${row * ROW_PIXELS}px`;
    node.style.left = `${100 * left}%`;
    node.style.width = `${100 * (right - left)}%`;
    return { node, branch, row, left, right, trail };
  }

  private draw(): void {
    const [above, top] = [this.trail.slice(0, -1), this.trail.at(-1)];
    if (!top) return;
    const trailOf = (cell: Cell) => [
      ...above,
      ...cell
        .ancestors()
        .reverse()
        .map(({ data }) => data),
    ];
    const tree = layOut(top, this.pathOf);
    this.cells = [
      ...above.map((branch, row) => this.place(branch, row, 0, 1, () => above.slice(0, row + 1))),
      ...tree
        .descendants()
        .map((cell) =>
          this.place(cell.data, above.length + cell.depth, cell.x0, cell.x1, () => trailOf(cell)),
        ),
    ];
    this.hint.hide();
    this.graph.style.height = `${(above.length + tree.height + 1) * ROW_PIXELS}px`;
    this.graph.replaceChildren(...this.cells.map(({ node }) => node));
    this.light(this.search);
  }
}
