// The host's memory, folded away beneath a GPU's chart. The two have one axis, and zoom together.
import { Chart } from "../chart/chart";
import { element } from "../dom";
import type { Ruler } from "../model/axis";
import { layerOf, type Memory } from "../model/memories";
import { memoryPlot, stackingsOf } from "../model/memory_plot";
import type { Run } from "../model/page";
import type { Span } from "../model/timeline";
import { muted, onRequest, size } from "../widgets/parts";

function peaksView(host: Memory): HTMLElement {
  const [resident, pinned] = [layerOf(host, "resident"), layerOf(host, "pinned")];
  return muted(
    resident && element("span", {}, " RAM in use peaked at ", size(resident.peak_bytes), "."),
    pinned && element("span", {}, " Pinned memory peaked at ", size(pinned.peak_bytes), "."),
  );
}

function follower(run: Run, host: Memory, leader: Chart, rulerOf: () => Ruler): Chart {
  const [byLayer] = stackingsOf(run, host);
  // The phases are in the chart above.
  const plotOn = (ruler: Ruler) => memoryPlot({ ...host, bands: [] }, byLayer, ruler);
  let ruler = rulerOf();
  const chart = new Chart(plotOn(ruler));
  let isFollowing = false;
  const follow = (act: (span: Span) => void) => (span: Span) => {
    if (isFollowing) return;
    isFollowing = true;
    act(span);
    isFollowing = false;
  };
  chart.onShow = follow(leader.show.bind(leader));
  leader.onShow = follow((span) => {
    if (ruler !== rulerOf()) chart.draw(plotOn((ruler = rulerOf())), span);
    chart.show(span);
  });
  leader.onShow(leader.span);
  return chart;
}

/** `rulerOf` gives the leader's present one. */
export function hostChart(run: Run, host: Memory, leader: Chart, rulerOf: () => Ruler) {
  const title = [element("b", {}, "The host."), peaksView(host)];
  const folded = onRequest(title, () => follower(run, host, leader, rulerOf).root);
  return element("div", { class: "host" }, folded);
}
