// What was live on one device at a moment, or what grew over a range.
import { button, element } from "../dom";
import { isLoop } from "../model/axis";
import type { History, Landmark } from "../model/detail";
import type { Layer, Run } from "../model/page";
import { Breakdown } from "./breakdown";
import {
  type Caption,
  landmarkText,
  layerText,
  momentCaption,
  rangeCaption,
  type Subject,
} from "./captions";
import { changesBetween, type Holding, landmarkMoment, type Moment, momentAt } from "./moments";

// A job can catch hundreds of failures. The others are reached from the timeline.
const FIRST_FAILURES = 3;

type Choice = { landmark: Landmark } | { seconds: number } | { from: number; to: number };

function landmarksShown({ landmarks }: History): Landmark[] {
  const hidden = landmarks.filter(({ what }) => what === "failure").slice(FIRST_FAILURES, -1);
  return landmarks.filter((landmark) => !hidden.includes(landmark));
}

export class Inspector {
  readonly root: HTMLElement = element("div", { class: "inspector" });
  /** Called when the inspector's own buttons move it. `to` is null for a moment. */
  onChoose?: (from: number, to: number | null) => void;

  private readonly caption = element("div", { class: "inspector-caption", "aria-live": "polite" });
  private readonly landmarks = element("div", { role: "group", "aria-label": "Moment" });
  private readonly layers = new Map<History, HTMLElement>();
  private readonly breakdown: Breakdown;
  private jumps = new Map<Landmark, HTMLElement>();
  private history: History | undefined;
  private choice: Choice = { seconds: 0 };

  constructor(
    private readonly run: Run,
    private readonly histories: History[],
  ) {
    this.breakdown = new Breakdown(run);
    const first = histories.find(({ layer }) => layer === "tensor") ?? histories[0];
    if (!first) return;
    for (const history of new Set([first, ...histories])) {
      const own = button(layerText(history.layer), () => {
        this.switchTo(history);
      });
      this.layers.set(history, own);
    }
    const layers =
      histories.length > 1 &&
      element("div", { role: "group", "aria-label": "Layer" }, ...this.layers.values());
    const choices = element("div", { class: "inspector-choices" }, layers, this.landmarks);
    const head = element("div", { class: "inspector-head" }, this.caption, choices);
    this.root.append(head, this.breakdown.root);
    const peak = first.landmarks.find(({ what }) => what === "peak");
    this.show(first, peak ? { landmark: peak } : this.choice);
  }

  /** Without a layer, or with one that has no history, the layer stays as it is. */
  showMoment(seconds: number, layer?: Layer): void {
    this.show(this.historyOf(layer), { seconds });
  }

  showRange(from: number, to: number, layer?: Layer): void {
    this.show(this.historyOf(layer), { from: Math.min(from, to), to: Math.max(from, to) });
  }

  private historyOf(layer: Layer | undefined): History | undefined {
    return this.histories.find((history) => history.layer === layer) ?? this.history;
  }

  private jumpTo(history: History, landmark: Landmark): void {
    this.show(history, { landmark });
    this.onChoose?.(landmark.seconds, null);
  }

  // Each layer has a peak of its own.
  private switchTo(history: History): void {
    if (!("landmark" in this.choice)) {
      this.show(history, this.choice);
      return;
    }
    const { what, failure, seconds } = this.choice.landmark;
    const same = history.landmarks.find((one) => one.what === what && one.failure === failure);
    if (same) this.jumpTo(history, same);
    else this.show(history, { seconds });
  }

  private offerLandmarks(history: History): void {
    const jump = (landmark: Landmark) =>
      button(`At ${landmarkText(history, landmark)}`, () => {
        this.jumpTo(history, landmark);
      });
    this.jumps = new Map(landmarksShown(history).map((landmark) => [landmark, jump(landmark)]));
    this.landmarks.replaceChildren(...this.jumps.values());
  }

  private subjectOf(history: History): Subject {
    const { process_index, device, layer } = history;
    const timeline = this.run.timelines.find(
      (one) => one.process_index === process_index && one.device === device && one.layer === layer,
    );
    const pace = this.run.paces.find((one) => one.process_index === process_index && isLoop(one));
    return { history, timeline, pace };
  }

  private show(history: History | undefined, choice: Choice): void {
    if (!history) return;
    if (history !== this.history) this.offerLandmarks(history);
    [this.history, this.choice] = [history, choice];
    const subject = this.subjectOf(history);
    const lastChange = subject.timeline?.end_seconds.at(-1) ?? Infinity;
    const storedFor = (seconds: number) => momentAt(history, seconds, lastChange);
    let shown: Moment | undefined;
    const showMoment = (moment: Moment, ...picked: number[]) => {
      this.fill(momentCaption(subject, moment, picked), moment.holdings, moment.bytes);
      return moment;
    };
    if ("landmark" in choice) {
      shown = showMoment(landmarkMoment(history, choice.landmark));
    } else if ("seconds" in choice) {
      shown = showMoment(storedFor(choice.seconds), choice.seconds);
    } else {
      const { from, to } = choice;
      const [before, after] = [storedFor(from), storedFor(to)];
      if (before.seconds >= after.seconds) shown = showMoment(after, from, to);
      else {
        const caption = rangeCaption(subject, [before, after], [from, to]);
        this.fill(caption, changesBetween(before, after), null);
      }
    }
    for (const [own, node] of [...this.layers, ...this.jumps]) {
      node.setAttribute("aria-pressed", String(own === history || own === shown?.landmark));
    }
  }

  private fill({ headline, note }: Caption, holdings: Holding[], total: number | null): void {
    const isEmpty = holdings.length === 0;
    const nothing = total === null ? " Every line held the same at both." : " Nothing was held.";
    this.caption.replaceChildren(
      element("h3", {}, ...headline),
      element("p", { class: "muted" }, ...note, isEmpty && nothing),
    );
    this.breakdown.root.hidden = isEmpty;
    if (!isEmpty) this.breakdown.show(holdings, total);
  }
}
