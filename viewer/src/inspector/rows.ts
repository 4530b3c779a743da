// Holdings added up by the user's line, and what a row says of its line.
import { greatest, groups, sum } from "d3-array";
import { type Child, element } from "../dom";
import type { Detail, Site } from "../model/detail";
import { numberText } from "../model/words";
import { list, muted, onRequest } from "../widgets/parts";
import type { Holding } from "./moments";
import { framesOf, lineOf, type Search, type Step } from "../model/stacks";
import { stepView } from "./steps";

export interface Total<Key> {
  key: Key;
  bytes: number;
  blocks: number;
  holdings: Holding[];
}

export interface Row extends Total<Step> {
  /** The largest first. */
  phases: string[];
}

/** The largest first, whatever its sign. */
function totalsBy<Key>(holdings: Holding[], keyOf: (site: Site) => Key): Total<Key>[] {
  return groups(holdings, ({ site }) => keyOf(site))
    .map(([key, own]) => ({
      key,
      bytes: sum(own, (one) => one.bytes),
      blocks: sum(own, (one) => one.blocks),
      holdings: own,
    }))
    .filter(({ bytes }) => bytes !== 0)
    .sort((one, other) => Math.abs(other.bytes) - Math.abs(one.bytes));
}

export function rowsOf(detail: Detail, holdings: Holding[]): Row[] {
  return totalsBy(holdings, (site) => lineOf(detail, site)).map((line) => ({
    ...line,
    phases: totalsBy(line.holdings, (site) => site.phase).flatMap(({ key }) => key ?? []),
  }));
}

function stackView(detail: Detail, holdings: Holding[]): Child {
  const stored = holdings.filter(({ site }) => site.stack >= 0);
  const largest = greatest(stored, ({ bytes }) => Math.abs(bytes));
  if (!largest) return null;
  const title = holdings.length > 1 ? "Its largest stack" : "Its stack";
  return onRequest([`${title}, outermost first`], () => {
    const items = framesOf(detail, largest.site).map((frame) =>
      element("li", frame.library === null ? { class: "own" } : {}, stepView(frame)),
    );
    return element("ol", { class: "stack" }, ...items);
  });
}

function beneathView(detail: Detail, row: Row, amount: (bytes: number) => Node): Child {
  const insides = totalsBy(row.holdings, (site) => detail.frames[site.inside]).flatMap(
    ({ key, bytes }) => (key && key !== row.key ? [{ key, bytes }] : []),
  );
  const [largest] = insides;
  if (!largest) return stackView(detail, row.holdings);
  const title = stepView({ ...largest.key, source: null }, "inside ");
  const others = insides.length > 1 && muted(`, and ${numberText(insides.length - 1)} more`);
  return onRequest([title.firstElementChild, others], () =>
    element(
      "div",
      {},
      list(insides, 8, ({ key, bytes }) =>
        element("div", { class: "sized" }, amount(bytes), stepView(key)),
      ),
      stackView(detail, row.holdings),
    ),
  );
}

export function lineView(
  detail: Detail,
  row: Row,
  amount: (bytes: number) => Node,
  search: Search | undefined,
): Child[] {
  const match = row.holdings[0] && search?.(row.holdings[0].site);
  // A row would otherwise not show why the search kept it.
  const isHidden = typeof match === "object" && match !== row.key;
  return [
    stepView(row.key),
    isHidden && element("div", { class: "inside match" }, stepView(match, "matches ")),
    element("div", { class: "inside" }, beneathView(detail, row, amount)),
  ];
}
