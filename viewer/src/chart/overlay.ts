// The diff's chart: one device in both runs, a layer at a time.
import { choices, element } from "../dom";
import {
  overIterations,
  type OverlayPlot,
  overTime,
  type Side,
  zoomCarriedOver,
} from "../model/overlay_plot";
import type { Layer } from "../model/page";
import type { Span } from "../model/timeline";
import { layerLabel } from "../model/words";
import { Chart } from "./chart";

export interface ComparedLayer {
  layer: Layer;
  sides: Side[];
  regression: boolean;
}

/** It opens on the first layer that regressed. */
export function overlayView(compared: ComparedLayer[]): HTMLElement {
  const layers = compared
    .filter(({ sides }) => sides.length > 0)
    .map(({ layer, sides, regression }) => ({
      label: layerLabel(layer).name,
      regression,
      time: overTime(sides, layer),
      iterations: overIterations(sides, layer),
    }));
  const first = layers.find(({ regression }) => regression) ?? layers[0];
  if (!first) return element("p", { class: "muted" }, "There is no timeline to draw.");
  const axes = [
    { label: "Iterations", over: "iterations" },
    { label: "Time", over: "time" },
  ] as const;
  let [layer, axis]: [typeof first, (typeof axes)[number]] = [first, axes[0]];
  let shown = first.iterations ?? first.time;
  // The way back may follow the other run, so a zoom is always carried from where it was made.
  let zoom: { made: Span; on: OverlayPlot; carried: Span } | undefined;
  const redraw = () => {
    const plot = layer[axis.over] ?? layer.time;
    const { span } = chart;
    const isAsLeft = span.start === zoom?.carried.start && span.end === zoom.carried.end;
    const { made, on } = zoom && isAsLeft ? zoom : { made: span, on: shown };
    chart.draw(plot, zoomCarriedOver(made, on, plot));
    zoom = { made, on, carried: chart.span };
    shown = plot;
    axisChoices.root.hidden = !layer.iterations;
  };
  const layerChoices = choices("Memory", layers, (chosen) => {
    layer = chosen;
    redraw();
  });
  const axisChoices = choices("Over", [...axes], (chosen) => {
    axis = chosen;
    redraw();
  });
  layerChoices.press(first);
  axisChoices.root.hidden = !first.iterations;
  const chart = new Chart(shown, [layerChoices.root, axisChoices.root]);
  return chart.root;
}
