// Says which stored moments are shown, since they are seldom the very ones that were picked.
import type { Child } from "../dom";
import type { History, Landmark } from "../model/detail";
import type { Layer } from "../model/page";
import { LAYER_WORDS, secondsText } from "../model/words";
import { size } from "../views/parts";
import { isSameTime, type Moment } from "./moments";
import { change } from "./steps";

export interface Caption {
  headline: Child[];
  note: Child[];
}

export function layerText(layer: Layer): string {
  if (layer === "driver") return "All CUDA memory";
  return layer === "tensor" ? LAYER_WORDS.tensor.name : `${LAYER_WORDS[layer].name} memory`;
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

function storedText({ slice }: Moment, clock: (seconds: number) => string): string {
  if (!slice) return "This is the nearest moment that is stored.";
  const end = slice.end === undefined ? "the end" : clock(slice.end);
  return `From ${clock(slice.start)} to ${end} only the fullest moment is stored, and this is it.`;
}

/** `picked` is one time, or the two ends of a range that has only this moment. */
export function momentCaption(history: History, moment: Moment, picked: number[]): Caption {
  const { seconds, bytes, landmark, slice } = moment;
  const clock = clockFor(slice?.start, slice?.end, ...(slice ? [] : picked), seconds);
  const when = landmark ? `${landmarkText(history, landmark)} (${clock(seconds)})` : clock(seconds);
  const isExact = picked.every((time) => isSameTime(time, seconds));
  const lead =
    picked.length > 1
      ? "That range is too short to show a change. "
      : `You picked ${picked.map(clock).join()}. `;
  return {
    headline: [`${layerText(history.layer)} at ${when}: `, size(bytes)],
    note: isExact ? [] : [lead, storedText(moment, clock)],
  };
}

export function rangeCaption(history: History, ends: [Moment, Moment], picked: number[]): Caption {
  const [before, after] = ends;
  const clock = clockFor(before.seconds, after.seconds);
  const isExact = ends.every(({ seconds }, at) => isSameTime(seconds, picked[at] ?? seconds));
  const stored =
    ` You picked ${picked.map(clock).join(" to ")}. The run is stored as short windows, each at ` +
    "its fullest moment, and these two stand for the ends.";
  return {
    headline: [
      `${layerText(history.layer)} from ${clock(before.seconds)} to ${clock(after.seconds)}: `,
      change(after.bytes - before.bytes),
    ],
    note: ["From ", size(before.bytes), " to ", size(after.bytes), ".", !isExact && stored],
  };
}
