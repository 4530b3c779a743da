// What was live on one device at a moment, or what grew over a range.
import { element } from "../dom";
import type { History } from "../model/detail";
import type { Layer, Run } from "../model/page";

export class Inspector {
  readonly root: HTMLElement = element("div", { class: "inspector" });
  /** Called when the inspector's own buttons move it. `to` is null for a moment. */
  onChoose?: (from: number, to: number | null) => void;

  constructor(
    readonly run: Run,
    readonly histories: History[],
  ) {}

  showMoment(seconds: number, layer?: Layer): void {
    this.root.textContent = `${layer ?? "tensor"} at ${seconds}`;
  }

  showRange(from: number, to: number, layer?: Layer): void {
    this.root.textContent = `${layer ?? "tensor"} from ${from} to ${to}`;
  }
}
