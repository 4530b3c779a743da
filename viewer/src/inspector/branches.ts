// The flame graph's tree. Only what is wide enough to see is ever built.
import { group, sum } from "d3-array";
import { hierarchy, type HierarchyRectangularNode, partition } from "d3-hierarchy";
import type { Site } from "../model/detail";
import { numberText } from "../model/words";
import type { Holding } from "./moments";
import type { Step } from "../model/stacks";

type PathOf = (site: Site) => Step[];

export interface Branch {
  step: Step;
  holdings: Holding[];
  /** Signed, in a range. */
  bytes: number;
  /** What it is drawn as wide as. */
  weight: number;
  /** How many steps of their paths its holdings share. */
  depth: number;
  /** It stands for siblings that are too narrow, and opens only by zooming. */
  isBundle?: boolean;
  fixedChildren?: Branch[];
}

export type Cell = HierarchyRectangularNode<Branch>;

// Shares of the graph's width. The least grows with depth, which bounds the count of cells.
const NARROWEST = 1 / 250;
const NARROWEST_PER_ROW = 1 / 1500;
const BUNDLE = 1 / 10;

export function branchOf(step: Step, holdings: Holding[], depth = 0): Branch {
  const bytes = sum(holdings, (one) => one.bytes);
  return { step, holdings, bytes, weight: Math.abs(bytes), depth };
}

/** What grew beside what shrank. Sites that are drawn as one stack are set against each other. */
export function changeTree(holdings: Holding[], pathOf: PathOf): Branch {
  const numbers = new Map<Step, number>();
  const numberOf = (step: Step) => numbers.get(step) ?? numbers.set(step, numbers.size).size - 1;
  const stacks = [...group(holdings, ({ site }) => pathOf(site).map(numberOf).join()).values()];
  const side = (name: string, sign: number) =>
    branchOf(name, stacks.filter((own) => sign * sum(own, (one) => one.bytes) > 0).flat());
  const sides = [side("grew", 1), side("shrank", -1)].filter(({ weight }) => weight > 0);
  const [only, other] = sides;
  if (only && !other) return only;
  const weight = sum(sides, (one) => one.weight);
  return { ...branchOf("net change", holdings), weight, fixedChildren: sides };
}

function bundled(narrow: Branch[], depth: number, width: number): Branch[] {
  const bundles: Branch[][] = [];
  let room = 0;
  for (const branch of narrow) {
    if (room <= 0) {
      bundles.push([]);
      room = width * BUNDLE;
    }
    bundles.at(-1)?.push(branch);
    room -= branch.weight;
  }
  return bundles.map((own) => {
    const name = own.length === 1 && own[0] ? own[0].step : `${numberText(own.length)} smaller`;
    const holdings = own.flatMap((one) => one.holdings);
    return { ...branchOf(name, holdings, own.length === 1 ? depth + 1 : depth), isBundle: true };
  });
}

/** Cells from 0 to 1 across. */
export function layOut(top: Branch, pathOf: PathOf): Cell {
  const childrenOf = (branch: Branch): Branch[] => {
    const { holdings, depth, fixedChildren, isBundle } = branch;
    if (fixedChildren) return fixedChildren;
    if (isBundle && branch !== top) return [];
    const all = [...group(holdings, ({ site }) => pathOf(site)[depth])]
      .flatMap(([step, own]) => (step === undefined ? [] : branchOf(step, own, depth + 1)))
      .sort((one, other) => other.weight - one.weight);
    const share = Math.max(NARROWEST, (depth - top.depth) * NARROWEST_PER_ROW);
    const wide = all.filter(({ weight }) => weight >= share * top.weight);
    return [...wide, ...bundled(all.slice(wide.length), depth, top.weight)];
  };
  const tree = hierarchy(top, childrenOf);
  // A branch's weight has its children's in it, and `sum` adds them again.
  const inChildren = new Map<Branch, number>();
  tree.each(({ data, children }) =>
    inChildren.set(
      data,
      sum(children ?? [], (one) => one.data.weight),
    ),
  );
  return partition<Branch>()(tree.sum((one) => one.weight - (inChildren.get(one) ?? 0)));
}
