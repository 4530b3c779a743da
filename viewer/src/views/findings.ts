// The cards at the top of a page. The analyzer words each finding, and these only lay it out.
import { button, type Child, element } from "../dom";
import { ownerText } from "../model/memories";
import type {
  Change,
  DeviceChange,
  Finding,
  FindingChange,
  FindingLocation,
  Frame,
  Growth,
  Loop,
  Summary,
} from "../model/page";
import { capitalised, listText } from "../model/words";
import { card, facts, type Tone } from "./cards";
import { holderView } from "./holders";
import { frameView, libraryFramesView } from "../widgets/lines";
import { bar, type Column, list, onRequest, size, sized, table } from "../widgets/parts";
import { remediesView } from "./remedies";

const CHANGE_WORDS: Record<Change, { name: string; tone: Tone }> = {
  new: { name: "New", tone: "bad" },
  worse: { name: "Worse", tone: "bad" },
  untested: { name: "Untested", tone: "plain" },
  same: { name: "Unchanged", tone: "plain" },
  better: { name: "Smaller", tone: "plain" },
  gone: { name: "Gone", tone: "good" },
};

/** Largest first. Crumbs are left out, and a single item needs no size: the headline has that. */
function shares<T extends { bytes: number }>(all: T[], view: (item: T) => HTMLElement): Child {
  const items = all.filter(({ bytes }) => 100 * bytes >= (all[0]?.bytes ?? 0));
  const row = (item: T) => (items.length === 1 ? view(item) : sized(item.bytes, view(item)));
  return items.length > 0 && list(items, 3, row);
}

function locationView(location: FindingLocation, isLargest: boolean): HTMLElement {
  const caller = (frame: Frame) => frameView(frame, "called from ");
  const callers =
    isLargest && element("div", { class: "callers" }, list(location.callers, 3, caller));
  return element("div", {}, frameView(location), callers);
}

function loopView(loop: Loop | null): Child {
  return loop?.file && frameView({ ...loop, file: loop.file });
}

function devicesView(devices: DeviceChange[]): Child {
  const most = Math.max(...devices.flatMap((one) => [one.before_bytes ?? 0, one.after_bytes]));
  const moment = (heading: string, key: "before_bytes" | "after_bytes"): Column<DeviceChange>[] => [
    { heading, kind: "figure", cell: (one) => size(one[key]) },
    { heading: "", kind: "name", cell: (one) => bar(one[key] ?? 0, most) },
  ];
  const moments = devices.some((one) => one.before_bytes !== null)
    ? [...moment("Before", "before_bytes"), ...moment("After", "after_bytes")]
    : moment("Held", "after_bytes");
  const name: Column<DeviceChange> = {
    heading: "",
    kind: "name",
    cell: (one) => `GPU ${one.device}`,
  };
  return devices.length > 0 && table("Tensors on each GPU", [name, ...moments], devices, 8);
}

function sentences(texts: string[]): Child {
  return texts.length > 0 && element("ul", {}, ...texts.map((text) => element("li", {}, text)));
}

function findingBody(summary: Summary, finding: Growth): HTMLElement {
  const { labels, locations } = finding;
  return element(
    "div",
    {},
    labels.meaning && element("p", { class: "muted" }, labels.meaning),
    facts([
      ["Also on", listText(finding.also_on.map((owner) => ownerText(summary, owner)))],
      [labels.lines, shares(locations, (one) => locationView(one, one === locations[0]))],
      ["In a library", libraryFramesView(finding.inside)],
      ["Held by", shares(finding.holders, holderView) || labels.missing_holder],
      ["Loop", loopView(finding.loop)],
      ["Tensors", devicesView(finding.devices)],
      ["Try", remediesView(finding.remedies)],
      ["Seen", sentences(finding.evidence)],
      ["Ruled out", sentences(finding.ruled_out)],
    ]),
  );
}

function titleOf(summary: Summary, growth: Growth): string {
  return `${capitalised(growth.labels.name)} on ${ownerText(summary, growth)}: ${growth.headline}`;
}

type ShowEvidence = (finding: Growth, title: string) => void;

/** The whole card is the button, but for what is there to be opened or copied. */
function leadingToEvidence(view: HTMLElement, show: () => void): HTMLElement {
  view.classList.add("leads");
  view.prepend(button("Show on the timeline", show));
  view.addEventListener("click", ({ target }) => {
    const isTaken = target instanceof Element && target.closest("button, details, code, .file");
    if (!isTaken && getSelection()?.isCollapsed !== false) show();
  });
  return view;
}

export function findingCard(
  summary: Summary,
  finding: Finding | Growth,
  show: ShowEvidence,
): HTMLElement {
  const title = titleOf(summary, finding);
  const tone = finding.labels.alarm ? "bad" : "plain";
  const kind = "verdict" in finding ? "finding" : "growth";
  const view = card(kind, tone, [title], findingBody(summary, finding));
  return leadingToEvidence(view, show.bind(null, finding, title));
}

export function changeCard(summary: Summary, finding: FindingChange): HTMLElement {
  const { change, comparison } = finding;
  const { name, tone } = CHANGE_WORDS[change];
  const badge = element("span", { class: "badge" }, name);
  const title = titleOf(summary, finding);
  const body = () => findingBody(summary, finding);
  const compared =
    comparison && element("p", { class: "comparison" }, element("b", {}, capitalised(comparison)));
  const shown =
    change === "gone" || change === "untested"
      ? onRequest(["What the old run showed"], body)
      : body();
  return card("finding", tone, [badge, " ", title], compared, shown);
}
