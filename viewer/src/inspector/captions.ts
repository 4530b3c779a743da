// Says which stored moments are shown, since they are seldom the very ones that were picked.
import type { Child } from "../dom";
import type { History, Landmark, Pace } from "../model/detail";
import type { Layer, Timeline } from "../model/page";
import { placeIn } from "../model/timeline";
import { layerLabel, numberText, secondsText } from "../model/words";
import { size } from "../widgets/parts";
import { isSameTime, type Moment } from "./moments";
import { change } from "./steps";

export interface Caption {
  headline: Child[];
  note: Child[];
}

/** One layer of one device. */
export interface Subject {
  history: History;
  timeline: Timeline | undefined;
  pace: Pace | undefined;
}

export function layerText(layer: Layer): string {
  if (layer === "driver") return "All CUDA memory";
  return layer === "tensor" ? layerLabel(layer).name : `${layerLabel(layer).name} memory`;
}

export function landmarkText({ landmarks }: History, landmark: Landmark): string {
  const failures = landmarks.filter(({ what }) => what === "failure");
  const isOneOfMany = landmark.what === "failure" && failures.length > 1;
  return isOneOfMany ? `failure ${failures.indexOf(landmark) + 1}` : `the ${landmark.what}`;
}

/** Writes times with the decimals that tell these apart. */
function clockFor(...times: (number | undefined)[]): (seconds: number) => string {
  const known = times.filter((time) => time !== undefined).sort((one, other) => one - other);
  const steps = known.slice(1).map((time, at) => time - (known[at] ?? 0));
  const step = Math.min(0.01, ...steps.filter((one) => !isSameTime(one, 0)));
  return (seconds) => secondsText(seconds, step);
}

/** The timeline's axis may count these, and not seconds. */
function iterationText(pace: Pace | undefined, seconds: number): string | undefined {
  if (!pace) return undefined;
  const place = placeIn(pace.seconds, seconds);
  const [number, next] = [pace.numbers[place], pace.numbers[place + 1]];
  if (number === undefined) return undefined;
  const name = `iteration ${numberText(number)}`;
  if (next === undefined) return `${name} or after`;
  return next > number + 1 ? `${name} to ${numberText(next - 1)}` : name;
}

function qualified(name: string, ...details: (string | undefined)[]): string {
  const known = details.filter(Boolean);
  return known.length > 0 ? `${name} (${known.join(", ")})` : name;
}

/** Known only between the timeline's windows, where nothing changed. */
function levelAt(timeline: Timeline | undefined, seconds: number): number | undefined {
  if (!timeline) return undefined;
  const window = placeIn(timeline.start_seconds, seconds);
  const isAfter = seconds > (timeline.end_seconds[window] ?? Infinity);
  return isAfter ? timeline.last_bytes[window] : undefined;
}

function storedText({ slice }: Moment, clock: (seconds: number) => string): string {
  if (!slice) return "This is the nearest moment that is stored.";
  const end = slice.end === undefined ? "the end" : clock(slice.end);
  return `From ${clock(slice.start)} to ${end} only the fullest moment is stored, and this is it.`;
}

/** `picked` is one time, or the two ends of a range that has only this moment. */
export function momentCaption(subject: Subject, moment: Moment, picked: number[]): Caption {
  const { history, timeline, pace } = subject;
  const { seconds, bytes, landmark, slice } = moment;
  const clock = clockFor(slice?.start, slice?.end, ...(slice ? [] : picked), seconds);
  const iteration = landmark?.what === "end" ? undefined : iterationText(pace, seconds);
  const when = landmark
    ? qualified(landmarkText(history, landmark), clock(seconds), iteration)
    : qualified(clock(seconds), iteration);
  const headline = [`${layerText(history.layer)} at ${when}: `, size(bytes)];
  const [time = seconds, end] = picked;
  if (end !== undefined) {
    return {
      headline,
      note: ["That range is too short to show a change. ", storedText(moment, clock)],
    };
  }
  if (isSameTime(time, seconds)) return { headline, note: [] };
  const level = levelAt(timeline, time) ?? bytes;
  const then = level === bytes ? [] : [", when ", size(level), " was held"];
  return {
    headline,
    note: [`You picked ${clock(time)}`, ...then, ". ", storedText(moment, clock)],
  };
}

export function rangeCaption(
  { history, pace }: Subject,
  ends: [Moment, Moment],
  picked: number[],
): Caption {
  const [before, after] = ends;
  const clock = clockFor(before.seconds, after.seconds);
  const when = ({ seconds }: Moment) => qualified(clock(seconds), iterationText(pace, seconds));
  const isExact = ends.every(({ seconds }, at) => isSameTime(seconds, picked[at] ?? seconds));
  const pickedText = picked.map(clock).join(" to ");
  const hasMoved = pickedText !== `${clock(before.seconds)} to ${clock(after.seconds)}`;
  return {
    headline: [
      `${layerText(history.layer)} from ${when(before)} to ${when(after)}: `,
      change(after.bytes - before.bytes),
    ],
    note: [
      "From ",
      size(before.bytes),
      " to ",
      size(after.bytes),
      ".",
      hasMoved && ` You picked ${pickedText}.`,
      !isExact &&
        " The run is stored in windows, and each end is the fullest moment of its window.",
    ],
  };
}
