// Small pieces that every view is made of.
import { button, type Child, choices, element } from "../dom";
import { numberText, sizeText } from "../model/words";

/** A rounded size, with the exact one under the pointer. */
export function size(bytes: number | null): HTMLElement {
  if (bytes === null) return element("span", { class: "muted", title: "not known" }, "–");
  const exact = { value: String(bytes), title: `${numberText(bytes)} bytes` };
  return element("data", exact, sizeText(bytes));
}

export function sized(bytes: number, view: Node): HTMLElement {
  return element("div", { class: "sized" }, size(bytes), view);
}

/** Folded away, and built when it is first opened. */
export function onRequest(title: Child[], view: () => Node): HTMLDetailsElement {
  const details = element("details", {}, element("summary", {}, ...title));
  const fill = () => {
    details.append(view());
  };
  details.addEventListener("toggle", fill, { once: true });
  return details;
}

export function muted(...children: Child[]): HTMLElement {
  return element("span", { class: "muted" }, ...children);
}

export function bar(part: number, whole: number): HTMLElement {
  const fill = element("span", {});
  fill.style.width = `${whole > 0 ? Math.min((100 * part) / whole, 100) : 0}%`;
  return element("span", { class: "bar" }, fill);
}

/** Appends the first few items, and returns a button for the rest, if there are any. */
export function appendFirst<T>(
  parent: HTMLElement,
  items: T[],
  limit: number,
  view: (item: T) => Node,
): Child {
  const shown = items.length > limit + 1 ? limit : items.length;
  parent.append(...items.slice(0, shown).map(view));
  if (shown === items.length) return null;
  const more = button(`Show ${numberText(items.length - shown)} more`, () => {
    for (const item of items.slice(shown)) parent.append(view(item));
    more.remove();
  });
  more.className = "more";
  return more;
}

export function list<T>(items: T[], limit: number, view: (item: T) => Node): HTMLElement {
  const body = element("div", {});
  return element("div", {}, body, appendFirst(body, items, limit, view));
}

export interface Column<Row> {
  heading: string;
  kind: "text" | "name" | "figure";
  cell: (row: Row) => Child | Child[];
}

export function table<Row>(name: string, columns: Column<Row>[], rows: Row[], limit = Infinity) {
  const headings = columns.map(({ heading, kind }) =>
    element("th", { class: kind, scope: "col" }, heading),
  );
  const cells = (row: Row) =>
    columns.map(({ kind, cell }) => element("td", { class: kind }, ...[cell(row)].flat()));
  const head = element("thead", {}, element("tr", {}, ...headings));
  const body = element("tbody", {});
  const more = appendFirst(body, rows, limit, (row) => element("tr", {}, ...cells(row)));
  return element(
    "div",
    { class: "table" },
    element("table", { "aria-label": name }, head, body),
    more,
  );
}

export interface Choice {
  label: string;
  view: () => HTMLElement;
}

/** Choices that each show one view, built when it is first asked for. */
export function switcher(all: Choice[]): HTMLElement {
  const panel = element("div", {});
  const views = new Map<Choice, HTMLElement>();
  const show = (choice: Choice) => {
    const view = views.get(choice) ?? choice.view();
    views.set(choice, view);
    panel.replaceChildren(view);
  };
  if (all[0]) show(all[0]);
  return element("div", {}, choices("", all, show).root, panel);
}
