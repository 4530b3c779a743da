// How a frame of a stack is written.
import { type Child, element } from "../dom";
import type { StackFrame } from "../model/detail";
import type { LibraryFrame } from "../model/page";
import { baseName, capitalised, changeText, numberText } from "../model/words";
import { frameView } from "../widgets/lines";
import { muted } from "../widgets/parts";
import type { Step } from "../model/stacks";

export function placeOf(step: Step): string {
  if (typeof step === "string") return capitalised(step);
  const file = baseName(step.file);
  return step.line === null ? file : `${file}:${step.line}`;
}

/** What it does, and then where: the end of a narrow cell is cut off, and neighbours share a file. */
export function labelOf(step: Step): string[] {
  if (typeof step === "string") return [placeOf(step)];
  const title = step.library === null ? (step.source ?? step.function) : step.function;
  return title ? [title, placeOf(step)] : [placeOf(step)];
}

// As in the findings, a library's file keeps the path that names its package.
function asLibraryFrame(frame: StackFrame, library: string): LibraryFrame {
  const unknown = { version: null, offset: null, source_file: null, source_line: null };
  return { ...frame, ...unknown, package: library, bytes: 0 };
}

export function stepView(step: Step, ...lead: Child[]): HTMLElement {
  if (typeof step === "string") return element("div", {}, ...lead, placeOf(step));
  const { library } = step;
  const view = frameView(library === null ? step : asLibraryFrame(step, library));
  const place = view.firstElementChild;
  if (library !== null && !place?.textContent.startsWith(library))
    place?.append(muted(` (${library})`));
  place?.prepend(element("span", {}, ...lead));
  return view;
}

/** As `size`, for a difference. */
export function change(bytes: number): HTMLElement {
  const exact = { value: String(bytes), title: `${signedText(bytes)} bytes` };
  return element("data", exact, bytes === 0 ? "0 B" : changeText(bytes));
}

export function signedText(count: number): string {
  return `${count < 0 ? "−" : count > 0 ? "+" : ""}${numberText(Math.abs(count))}`;
}
