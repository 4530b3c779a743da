// One layer of one device in two runs, on an axis that they share.
import { least } from "d3-array";
import {
  type Axis,
  carriedOver,
  type Clock,
  countedSpan,
  marginsOf,
  paceAxis,
  paceClock,
  shiftedClock,
  timeAxis,
} from "./axis";
import { layerOf, type Memory } from "./memories";
import type { Layer, Timeline } from "./page";
import { ceilingsOf, extentOf, type Curve, eventsOf, type Plot } from "./plot";
import { covering, envelopeBetween, lengthOf, type Span } from "./timeline";
import { capitalised, layerLabel, sizeText } from "./words";

export interface Side {
  name: "old" | "new";
  memory: Memory;
  timeline: Timeline;
  peak: { seconds: number; bytes: number };
}

type Timed = Side & { clock: Clock };

export interface OverlayPlot extends Plot {
  sides: Timed[];
}

/** None for a run that lacks the memory or the layer. */
export function sideOf(name: Side["name"], memory: Memory | undefined, layer: Layer): Side[] {
  const own = memory && layerOf(memory, layer);
  if (!memory || !own?.timeline) return [];
  const peak = { seconds: own.peak_seconds, bytes: own.peak_bytes };
  return [{ name, memory, timeline: own.timeline, peak }];
}

const STYLES = {
  old: { tone: "series-1", shape: "dashes" },
  new: { tone: "series-0", shape: "line" },
} as const;

function plotOf(sides: Timed[], layer: Layer, axis: Axis, over: string): OverlayPlot {
  const drawn = sides.map((side) => {
    const curve: Curve = {
      label: `${capitalised(side.name)} run`,
      about: "",
      ...STYLES[side.name],
    };
    return { ...side, curve, ...eventsOf(side.memory, side.clock, `${side.name}: `, layer) };
  });
  const [ceilings = [], others = ceilings] = sides.map(({ memory }) => ceilingsOf(memory));
  const sample = (edges: number[]) =>
    drawn.map(({ curve, timeline, memory, clock }) => {
      const seconds = edges.map((x) => clock.secondsAt(x));
      return { curve, ...envelopeBetween(timeline, memory.process.seconds, seconds) };
    });
  return {
    title: `${layerLabel(layer).name} over ${over} in both runs`,
    axis,
    sides,
    curves: drawn.map(({ curve }) => curve),
    sample: (edges) => ({ curves: sample(edges) }),
    peaks: drawn.map(({ name, peak, clock, curve }) => ({
      label: `${name} peak ${sizeText(peak.bytes)}`,
      x: clock.at(peak.seconds),
      bytes: peak.bytes,
      curves: [curve],
    })),
    failures: drawn.flatMap(({ failures }) => failures),
    growth: drawn.flatMap(({ growth }) => growth),
    ceilings: ceilings.filter(({ label }) => others.some((other) => other.label === label)),
  };
}

/** Start-up takes a different time in each run, so the two are aligned where it ends. */
export function overTime(sides: Side[], layer: Layer): OverlayPlot {
  const extents = sides.map((side) => ({ side, ...extentOf([side.memory]) }));
  const extent = {
    active: { start: 0, end: Math.max(0, ...extents.map(({ active }) => lengthOf(active))) },
    end: Math.max(0, ...extents.map(({ active, end }) => end - active.start)),
  };
  const timed = extents.map(({ side, active }) => ({ ...side, clock: shiftedClock(active.start) }));
  return plotOf(timed, layer, timeAxis(extent, "since each run's first allocation"), "time");
}

/** Null unless each run counted iterations. */
export function overIterations(sides: Side[], layer: Layer): OverlayPlot | null {
  const paced = sides.flatMap((side) =>
    side.memory.pace ? [{ side, pace: side.memory.pace }] : [],
  );
  const pace = paced[0]?.pace;
  if (!pace || paced.length < sides.length) return null;
  const counted = covering(paced.map((one) => countedSpan(one.pace)));
  const margins = marginsOf(counted);
  const timed = paced.map((one) => {
    // A shorter run's end must not look like further iterations.
    const own = { ...margins, after: marginsOf(countedSpan(one.pace)).after };
    return { ...one.side, clock: paceClock(one.pace, extentOf([one.side.memory]), own) };
  });
  return plotOf(timed, layer, paceAxis(pace, counted, margins), "iterations");
}

/** The runs keep different paces, so a zoom follows the first that was still at work in it. */
export function zoomCarriedOver(span: Span, from: OverlayPlot, to: OverlayPlot): Span {
  const pairs = from.sides.flatMap((before) =>
    to.sides.filter(({ name }) => name === before.name).map((after) => ({ before, after })),
  );
  const pair = least(pairs, ({ before: { clock, memory } }) =>
    Math.max(span.end - clock.at(extentOf([memory]).active.end), 0),
  );
  if (!pair) return to.axis.opening;
  const { before, after } = pair;
  return carriedOver(
    span,
    { axis: from.axis, clock: before.clock },
    { axis: to.axis, clock: after.clock },
  );
}
