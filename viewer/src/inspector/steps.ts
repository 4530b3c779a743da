// How a frame of a stack is written.
import { type Child, element } from "../dom";
import { capitalised, changeText, numberText } from "../model/words";
import { frameView } from "../views/lines";
import { muted } from "../views/parts";
import type { Step } from "./stacks";

export function placeOf(step: Step): string {
  if (typeof step === "string") return capitalised(step);
  const file = step.file.slice(step.file.lastIndexOf("/") + 1);
  return step.line === null ? file : `${file}:${step.line}`;
}

/** Short, and with what tells the most first, since its end may be cut off. */
export function stepText(step: Step): string {
  if (typeof step === "string") return placeOf(step);
  const parts =
    step.library === null
      ? [placeOf(step), step.source ?? step.function]
      : [step.function, placeOf(step)];
  return parts.filter(Boolean).join("  ");
}

export function stepView(step: Step, ...lead: Child[]): HTMLElement {
  if (typeof step === "string") return element("div", {}, ...lead, placeOf(step));
  const view = frameView(step);
  const isNamed = step.library === null || step.library === placeOf(step);
  if (!isNamed) view.firstElementChild?.append(muted(` (${step.library ?? ""})`));
  view.firstElementChild?.prepend(element("span", {}, ...lead));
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
