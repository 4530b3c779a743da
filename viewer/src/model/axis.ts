// What a chart's horizontal axis counts: seconds, or the job's own iterations.
import { bisectLeft, bisectRight } from "d3-array";
import { scaleLinear } from "d3-scale";
import type { Pace } from "./detail";
import { confined, lengthOf, padded, type Span } from "./timeline";
import { numberText, secondsText } from "./words";

export interface Axis {
  /** What is counted, for the caption. */
  meaning: string;
  whole: Span;
  /** What is shown first. */
  opening: Span;
  /** The steps between ticks to choose from. */
  steps: number[];
  /** With enough digits to tell apart two places that are `step` from each other. */
  text: (x: number, step: number) => string;
  /** Where ticks mean something. What lies outside is only named. */
  counted: Span;
  marginLabels: { x: number; label: string }[];
}

/** Between one process's seconds and an axis. */
export interface Clock {
  at: (seconds: number) => number;
  secondsAt: (x: number) => number;
}

/** An axis, and where a process's seconds lie on it. */
export interface Ruler {
  label: string;
  axis: Axis;
  clock: Clock;
}

/** A process, as far as an axis needs it. */
export interface Extent {
  /** From its first allocation to its last. */
  active: Span;
  end: number;
  /** When its memory changed, in rising order. */
  changes: number[];
}

// Fewer make no loop that is worth an axis.
const FEWEST_ITERATIONS = 3;
const IDLE_SHARE = 0.02;
// Of an iteration, for one that failed at once.
const LEAST_SHARE = 0.1;
// Times are stored in microseconds.
const TICK = 1e-6;

function stepsFrom(least: number): number[] {
  const powers = Array.from({ length: 13 - least }, (_, place) => least + place);
  return powers.flatMap((power) => [1, 2, 5].map((digit) => Number(`${digit}e${power}`)));
}

export function shiftedClock(origin: number): Clock {
  return { at: (seconds) => seconds - origin, secondsAt: (x) => x + origin };
}

export function spanOn(clock: Clock, { start, end }: Span): Span {
  return { start: clock.at(start), end: clock.at(end) };
}

export function secondsOf(clock: Clock, { start, end }: Span): Span {
  const seconds = (x: number) => Math.max(clock.secondsAt(x), 0);
  return { start: seconds(start), end: seconds(end) };
}

/** What to show on another ruler: the same stretch of the run, unless the first shows what it opened with. */
export function carriedOver(
  span: Span,
  from: Omit<Ruler, "label">,
  to: Omit<Ruler, "label">,
): Span {
  const { start, end } = confined(from.axis.opening, from.axis.whole);
  const hasMoved = Math.abs(span.start - start) + Math.abs(span.end - end) > 0.01 * (end - start);
  return hasMoved ? spanOn(to.clock, secondsOf(from.clock, span)) : to.axis.opening;
}

export function timeAxis({ active, end }: Omit<Extent, "changes">, meaning: string): Axis {
  const whole = padded({ start: 0, end }, 0.01);
  // Start-up and shut-down can take far longer than the work, and would squeeze it into a few pixels.
  const isBrief = lengthOf(active) > 0 && lengthOf(active) < 0.8 * end;
  return {
    meaning,
    whole,
    opening: isBrief ? padded(active, 0.04) : whole,
    steps: stepsFrom(-6),
    text: secondsText,
    counted: whole,
    marginLabels: [],
  };
}

export function countedSpan({ numbers }: Pace): Span {
  return { start: numbers[0] ?? 0, end: numbers.at(-1) ?? 0 };
}

export function isLoop(pace: Pace): boolean {
  return lengthOf(countedSpan(pace)) + 1 >= FEWEST_ITERATIONS;
}

/** The widths, in iterations, of what comes before the first and after the last. */
export interface Margins {
  before: number;
  after: number;
}

/** The least shares of the iterations' width. A wide end would make a leak seem to level off. */
export const NARROWEST_MARGINS: Margins = { before: 0.1, after: 0.02 };

export function marginsOf(counted: Span, { before, after } = NARROWEST_MARGINS): Margins {
  return { before: lengthOf(counted) * before, after: lengthOf(counted) * after };
}

/** Between two known places the changes lie evenly, so that a pause does not squeeze the work beside it. */
function clockThrough(times: number[], places: number[], changes: number[]): Clock {
  const seconds: number[] = [];
  const xs: number[] = [];
  times.forEach((from, at) => {
    const [to = from, left = 0, right = left] = [times[at + 1], places[at], places[at + 1]];
    const within = [from, ...changes.slice(bisectRight(changes, from), bisectLeft(changes, to))];
    within.forEach((time, order) => {
      seconds.push(time);
      xs.push(left + ((right - left) * order) / within.length);
    });
  });
  return { at: scaleLinear(seconds, xs).clamp(true), secondsAt: scaleLinear(xs, seconds) };
}

/** How much of a usual iteration's changes the last one made before `close`. */
function lastShare(pace: Pace, changes: number[], close: number): number {
  const [first = 0, last = 0, end = 0] = [pace.seconds[0], pace.seconds.at(-1), close].map(
    (seconds = 0) => bisectLeft(changes, seconds),
  );
  const usual = (last - first) / lengthOf(countedSpan(pace));
  return usual > 0 ? Math.min(Math.max((end - last) / usual, LEAST_SHARE), 1) : 1;
}

/** Every iteration is as wide as the next, however long it took, unless it was cut short. */
export function paceClock(pace: Pace, { active, end, changes }: Extent, margins: Margins): Clock {
  const counted = countedSpan(pace);
  const idle = lengthOf(counted) * IDLE_SHARE;
  const [left, right] = [counted.start - margins.before, counted.end + 1 + margins.after];
  // Each stretch needs a length, or its changes would fall between two columns.
  const start = Math.min(active.start, pace.seconds[0] ?? 0) - TICK;
  const last = Math.max(active.end, pace.seconds.at(-1) ?? 0) + TICK;
  // The last iteration ends with what follows its last allocation, which may be its failure.
  const close = changes[bisectRight(changes, pace.end_seconds)] ?? last;
  const closing = counted.end + lastShare(pace, changes, close);
  const stop = last + TICK;
  const seconds = [
    Math.min(0, start) - TICK,
    start,
    ...pace.seconds,
    close,
    stop,
    Math.max(end, stop) + TICK,
  ];
  const places = [left - idle, left, ...pace.numbers, closing, right, right + idle];
  return clockThrough(seconds, places, changes);
}

export function paceAxis({ meaning }: Pace, counted: Span, margins: Margins): Axis {
  const idle = lengthOf(counted) * IDLE_SHARE;
  const whole = {
    start: counted.start - margins.before - idle,
    end: counted.end + 1 + margins.after + idle,
  };
  const text = (x: number) => {
    if (x < counted.start) return "set-up";
    return x >= counted.end + 1 ? "the end" : `iteration ${numberText(Math.floor(x))}`;
  };
  return {
    meaning: `counting all ${meaning}`,
    whole,
    opening: whole,
    steps: stepsFrom(0),
    text,
    counted,
    marginLabels: [
      { x: counted.start - margins.before * 0.7, label: "set-up" },
      { x: counted.end + 1 + margins.after, label: "end" },
    ],
  };
}
