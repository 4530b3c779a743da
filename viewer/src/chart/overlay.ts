// One layer of one device in two runs, in one chart.
import { isSameOwner, memoriesOf } from "../model/memories";
import type { Layer, Owner, Run } from "../model/page";
import { overlayPlot } from "../model/plot";
import { Chart } from "./chart";

type Place = Pick<Owner, "process_index" | "device">;

export function overlayView(
  oldRun: Run,
  newRun: Run,
  before: Place | null,
  after: Place | null,
  layer: Layer,
): HTMLElement {
  const find = (run: Run, place: Place | null) =>
    memoriesOf(run).filter((memory) => place !== null && isSameOwner(memory, place));
  const [old, now] = [find(oldRun, before), find(newRun, after)];
  const { rank = null, device = null } = now[0] ?? old[0] ?? {};
  return new Chart(overlayPlot(old, now, { rank, device, layer })).root;
}
