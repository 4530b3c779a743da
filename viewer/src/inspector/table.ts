// The lines of a moment or a range, in a table that sorts.
import { max } from "d3-array";
import { button, type Child, element } from "../dom";
import type { Detail } from "../model/detail";
import { numberText, shareText } from "../model/words";
import { bar, size } from "../widgets/parts";
import { lineView, type Row } from "./rows";
import type { Search } from "../model/stacks";
import { change, placeOf, signedText } from "./steps";

const FIRST_ROWS = 6;
const MORE_ROWS = 100;

export interface Listing {
  rows: Row[];
  /** What shares are of; null for changes, which have signs instead. */
  total: number | null;
  search: Search | undefined;
}

// So that line 9 comes before line 10.
const collator = new Intl.Collator("en", { numeric: true });

const ORDERS = {
  bytes: (one, other) => one.bytes - other.bytes,
  blocks: (one, other) => one.blocks - other.blocks,
  line: (one, other) => collator.compare(placeOf(one.key), placeOf(other.key)),
  phase: (one, other) => collator.compare(one.phases[0] ?? "", other.phases[0] ?? ""),
} satisfies Record<string, (one: Row, other: Row) => number>;

type Order = keyof typeof ORDERS;

interface Column {
  heading: string;
  kind: string;
  order?: Order;
  cell: (row: Row) => Child[];
}

function columnsOf(detail: Detail, { rows, total, search }: Listing): Column[] {
  const [amount, count] = total === null ? [change, signedText] : [size, numberText];
  const widest = total ?? max(rows, ({ bytes }) => Math.abs(bytes)) ?? 0;
  const share = ({ bytes }: Row) => {
    const drawn = bar(Math.abs(bytes), widest);
    drawn.classList.toggle("shrank", bytes < 0);
    return [drawn, total !== null && shareText(bytes, total)];
  };
  const columns: Column[] = [
    {
      heading: total === null ? "Change" : "Held",
      kind: "figure",
      order: "bytes",
      cell: (row) => [amount(row.bytes)],
    },
    { heading: total === null ? "" : "Share", kind: "name", cell: share },
    { heading: "Blocks", kind: "figure", order: "blocks", cell: (row) => [count(row.blocks)] },
    {
      heading: "Allocated by",
      kind: "text",
      order: "line",
      cell: (row) => lineView(detail, row, amount, search),
    },
    { heading: "In phase", kind: "phase", order: "phase", cell: (row) => [row.phases.join(", ")] },
  ];
  const hasPhases = rows.some(({ phases }) => phases.some((phase) => phase !== "other"));
  return hasPhases ? columns : columns.slice(0, -1);
}

export class LineTable {
  readonly root = element("div", { class: "table" });
  private listing: Listing = { rows: [], total: 0, search: undefined };
  private order: Order = "bytes";
  private isDescending = true;

  constructor(private readonly detail: Detail) {}

  show(listing: Listing): void {
    this.listing = listing;
    this.draw();
  }

  private sortBy(order: Order): void {
    const isFigure = order === "bytes" || order === "blocks";
    this.isDescending = order === this.order ? !this.isDescending : isFigure;
    this.order = order;
    this.draw();
    this.root.querySelector<HTMLElement>("[aria-sort] button")?.focus();
  }

  private headingOf({ heading, kind, order }: Column): HTMLElement {
    const sorter =
      order &&
      button(heading, () => {
        this.sortBy(order);
      });
    const cell = element("th", { class: kind, scope: "col" }, sorter ?? heading);
    if (order === this.order) {
      cell.setAttribute("aria-sort", this.isDescending ? "descending" : "ascending");
    }
    return cell;
  }

  private draw(): void {
    const sign = this.isDescending ? -1 : 1;
    const waiting = [...this.listing.rows].sort(
      (one, other) => sign * ORDERS[this.order](one, other),
    );
    this.root.replaceChildren();
    if (waiting.length === 0) return;
    const columns = columnsOf(this.detail, this.listing);
    const body = element("tbody", {});
    const add = (count: number) => {
      for (const row of waiting.splice(0, waiting.length > count + 1 ? count : count + 1)) {
        const cells = columns.map(({ kind, cell }) => element("td", { class: kind }, ...cell(row)));
        body.append(element("tr", {}, ...cells));
      }
      const part = waiting.length > MORE_ROWS + 1 ? `${MORE_ROWS} of ` : "";
      more.textContent = `Show ${part}${numberText(waiting.length)} more`;
      more.hidden = waiting.length === 0;
    };
    const more = button("", () => {
      add(MORE_ROWS);
    });
    more.className = "more";
    add(FIRST_ROWS);
    const headings = element("tr", {}, ...columns.map((column) => this.headingOf(column)));
    const name = this.listing.total === null ? "Change by line" : "Live by line";
    const table = element("table", { "aria-label": name }, element("thead", {}, headings), body);
    this.root.append(table, more);
  }
}
