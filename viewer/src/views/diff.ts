import { sort } from "d3-array";
import { overlayView } from "../chart/overlay";
import { type Child, element } from "../dom";
import { groupBy, memoriesOf, type Memory, memoryIn } from "../model/memories";
import { sideOf } from "../model/overlay_plot";
import type { DiffPage, LineChange, PeakChange, Slot, ValueChange } from "../model/page";
import { capitalised, changeText, deviceText, layerLabel } from "../model/words";
import { card, CARDS_SHOWN } from "./cards";
import { explainsFailure, failureCards } from "./failures";
import { changeCard } from "./findings";
import { originView } from "../widgets/lines";
import { type Column, list, muted, size, table } from "../widgets/parts";
import { commandText, isSimulated, notices, processesSection, simulatedNotice } from "./processes";

const GPUS_SHOWN = 2;

function verdict(page: DiffPage): HTMLElement {
  const { regression, complete, headline, findings, reasons, tolerance, lengths } = page.diff;
  const note = lengths && element("div", { class: "muted" }, `${capitalised(lengths.text)}.`);
  if (!regression) {
    const body = `${complete ? "No" : "In that part, no"} fault is new or worse, no device newly ran out of memory, and no peak rose past the tolerance of ${tolerance}.`;
    const isWell = complete && findings.every(({ change }) => change !== "untested");
    return card("verdict", isWell ? "good" : "plain", [headline], element("p", {}, body), note);
  }
  const items = list(reasons, 6, (reason) => element("p", {}, capitalised(reason)));
  return card("verdict", "bad", [headline], items, note);
}

function valuesSection(title: string, changes: ValueChange[], absent: string): Child {
  const value = (text: string | null) =>
    text === null ? muted(absent) : element("code", {}, text);
  const columns: Column<ValueChange>[] = [
    {
      heading: "Name",
      kind: "name",
      cell: ({ name, on_stacks }) => [
        element("b", {}, name),
        on_stacks && muted(" its code allocates"),
      ],
    },
    { heading: "Old", kind: "text", cell: (one) => value(one.old) },
    { heading: "New", kind: "text", cell: (one) => value(one.new) },
  ];
  return (
    changes.length > 0 &&
    element("section", {}, element("h2", {}, title), table(title, columns, changes, 6))
  );
}

function change(before: number | null, after: number | null): HTMLElement {
  if (before === null || after === null) return size(null);
  return element("data", { value: String(after - before) }, changeText(after - before));
}

function isCut(peak: PeakChange): boolean {
  const isWhole =
    peak.old_compared_bytes === peak.old_bytes && peak.new_compared_bytes === peak.new_bytes;
  return peak.new_compared_bytes !== null && !isWhole;
}

/** Each GPU's peaks, with those that regressed first, and then by how far they moved. */
function worstFirst(peaks: PeakChange[]): [PeakChange, ...PeakChange[]][] {
  const move = (peak: PeakChange) =>
    Math.abs((peak.new_compared_bytes ?? 0) - (peak.old_compared_bytes ?? 0));
  return sort(
    groupBy(peaks, ({ rank, device }) => [rank, device]),
    (own) => !own.some((peak) => peak.regression),
    (own) => -Math.max(...own.map(move)),
  );
}

function peaksTable(peaks: PeakChange[]): HTMLElement {
  const columns: Column<PeakChange>[] = [
    {
      heading: "Memory",
      kind: "text",
      cell: ({ layer, regression }) => [
        element("b", {}, layerLabel(layer).name),
        muted(` ${layerLabel(layer).meaning} `),
        regression && element("b", { class: "bad" }, "regression"),
      ],
    },
    { heading: "Old peak", kind: "figure", cell: (peak) => size(peak.old_bytes) },
    { heading: "New peak", kind: "figure", cell: (peak) => size(peak.new_bytes) },
    { heading: "Change", kind: "figure", cell: (peak) => change(peak.old_bytes, peak.new_bytes) },
  ];
  if (peaks.some(isCut)) {
    columns.push({
      heading: "At equal length",
      kind: "figure",
      cell: (peak) => change(peak.old_compared_bytes, peak.new_compared_bytes),
    });
  }
  return table("Peaks", columns, peaks);
}

function siteView(site: LineChange): Child[] {
  const was = site.old_location?.source;
  const isEdited = was && was !== site.location?.source;
  return [
    originView(site),
    isEdited && element("div", {}, muted("was "), element("code", {}, was)),
  ];
}

function sitesTable(sites: LineChange[]): HTMLElement {
  if (sites.length === 0) return element("p", { class: "muted" }, "Each line held the same.");
  const columns: Column<LineChange>[] = [
    {
      heading: "Change",
      kind: "figure",
      cell: (site) => change(site.old_bytes_at_peak, site.new_bytes_at_peak),
    },
    { heading: "Old", kind: "figure", cell: (site) => size(site.old_bytes_at_peak) },
    { heading: "New", kind: "figure", cell: (site) => size(site.new_bytes_at_peak) },
    { heading: "Memory", kind: "name", cell: (site) => layerLabel(site.layer).name },
    { heading: "Allocated by", kind: "text", cell: siteView },
  ];
  return table("Changed lines", columns, sites, 6);
}

function deviceSection(
  page: DiffPage,
  peaks: [PeakChange, ...PeakChange[]],
  before: Memory[],
  after: Memory[],
): HTMLElement {
  const [{ rank, device }] = peaks;
  const isHere = (slot: Slot) => slot.rank === rank && slot.device === device;
  const layers = peaks.map((peak) => {
    const { layer, regression, old_rank, old_device } = peak;
    const old = memoryIn(before, { layer, rank: old_rank, device: old_device });
    const sides = [...sideOf("new", memoryIn(after, peak), layer), ...sideOf("old", old, layer)];
    return { layer, sides, regression };
  });
  return element(
    "section",
    { class: "memory" },
    element("h2", {}, capitalised(deviceText({ rank, device }))),
    overlayView(layers),
    peaksTable(peaks),
    element("h3", {}, "Which lines held more or less at the peak"),
    peaks.some(isCut) &&
      element(
        "p",
        { class: "muted" },
        "These are the whole runs' peaks, and not those at equal length.",
      ),
    // The line that happened to make the context did not choose its size.
    sitesTable(page.diff.sites.filter((site) => isHere(site) && site.layer !== "process")),
  );
}

function simulation(page: DiffPage): Child {
  const [wasBefore, isNow] = [isSimulated(page.old.summary), isSimulated(page.new.summary)];
  if (wasBefore && isNow) return simulatedNotice("Both runs were");
  return (wasBefore || isNow) && simulatedNotice(`Only the ${isNow ? "new" : "old"} run was`);
}

export function diffView(page: DiffPage): Child[] {
  const { diff } = page;
  const [before, after] = [memoriesOf(page.old), memoriesOf(page.new)];
  const failures = element("div", {}, ...failureCards(page.new, "New run: "));
  const isExplained = explainsFailure(page.new.summary.findings);
  const command = (side: "old" | "new") =>
    element(
      "p",
      { class: "command" },
      muted(`${capitalised(side)} `),
      element("code", {}, commandText(page[side].summary)),
    );
  return [
    element("h1", {}, "GPU memory of two runs"),
    command("old"),
    command("new"),
    simulation(page),
    ...notices(page.old.summary, "Old run"),
    ...notices(page.new.summary, "New run"),
    verdict(page),
    list(diff.findings, CARDS_SHOWN, (finding) => {
      const { summary } = finding.new ? page.new : page.old;
      return changeCard(summary, finding);
    }),
    !isExplained && failures,
    valuesSection("Settings that changed", diff.settings, "not set"),
    valuesSection("Packages that changed", diff.packages, "not installed"),
    list(worstFirst(diff.peaks), GPUS_SHOWN, (peaks) => deviceSection(page, peaks, before, after)),
    isExplained && failures,
    processesSection(page.old.summary, "Old run"),
    processesSection(page.new.summary, "New run"),
  ];
}
