// One memory in detail at a time, drawn when it is chosen, so that a thousand ranks cost no more than one.
import { type Choices, choices, element } from "../dom";
import { isRoutine, isSameOwner, type Memory, peakOf, troubledFirst } from "../model/memories";
import type { Finding, Growth, Run } from "../model/page";
import { capitalised } from "../model/words";
import { memoryFigures, memoryHeading } from "./memory";
import { peakSection } from "./peak";
import { phasesView } from "./phases";
import { TimelineView } from "./timeline";

interface Option {
  label: string;
  memory: Memory;
}

export class Devices {
  /** These can be placed apart, with the picker first. */
  readonly picker = element("div", { class: "picker" });
  readonly peak = element("div", {});
  readonly timeline = element("section", { class: "memory", hidden: "" });
  readonly figures = element("div", {});

  /** The evidence of any other fault is on the timeline. */
  readonly isPeakFirst: boolean;

  private readonly options: Option[];
  private readonly choices: Choices<Option>;
  private readonly views = new Map<Memory, TimelineView>();
  private shown: TimelineView | undefined;

  constructor(
    private readonly run: Run,
    private readonly memories: Memory[],
  ) {
    this.isPeakFirst = run.summary.findings.every(
      ({ labels, verdict }) => !labels.alarm || verdict === "does-not-fit",
    );
    const telling = memories.filter((memory) => !isRoutine(memory));
    const offered = telling.length > 0 ? telling : memories;
    this.options = offered.map((memory) => ({ label: capitalised(memory.title), memory }));
    this.choices = choices("Show", this.options, ({ memory }) => {
      this.show(memory);
    });
    if (offered.length > 1) this.picker.append(this.choices.root);
    const [finding] = run.summary.findings;
    const fullestFirst = [...offered].sort((one, other) => peakOf(other) - peakOf(one));
    const first =
      offered.find((memory) => finding && isSameOwner(memory, finding)) ??
      troubledFirst(fullestFirst)[0];
    if (first) this.show(first);
  }

  /** Scrolls to it, too. */
  open(memory: Memory, top: HTMLElement = this.picker): void {
    const isByKeyboard = document.activeElement?.matches(":focus-visible");
    this.show(memory);
    if (isByKeyboard) {
      const step =
        top === this.picker &&
        this.isPeakFirst &&
        this.peak.querySelector<HTMLElement>("[tabindex]");
      (step || this.viewOf(memory))?.focus();
    }
    top.scrollIntoView();
  }

  showEvidence(finding: Finding | Growth, title: string): void {
    const memory = this.memories.find((one) => isSameOwner(one, finding));
    if (!memory) return;
    this.open(memory, this.timeline);
    this.viewOf(memory)?.showEvidence(finding, title);
  }

  private siblingsOf({ process }: Memory): Memory[] {
    return this.memories.filter((other) => other.process === process);
  }

  private viewOf(memory: Memory): TimelineView | undefined {
    if (!this.views.has(memory) && memory.layers.some(({ timeline }) => timeline)) {
      this.views.set(memory, new TimelineView(this.run, memory, this.siblingsOf(memory)));
    }
    return this.views.get(memory);
  }

  private timelineOf(memory: Memory): HTMLElement {
    const lack =
      peakOf(memory) > 0
        ? "This page has no room for this timeline. A report of its trace alone has it."
        : "Nothing was allocated here.";
    return this.viewOf(memory)?.root ?? element("p", { class: "muted" }, lack);
  }

  private show(memory: Memory): void {
    const option = this.options.find((one) => one.memory === memory);
    if (option) this.choices.press(option);
    const view = this.viewOf(memory);
    if (this.shown && this.shown !== view) view?.continueFrom(this.shown);
    this.shown = view;
    this.peak.replaceChildren(peakSection(memory) ?? "");
    this.timeline.replaceChildren(memoryHeading(memory), this.timelineOf(memory));
    const tables = element("section", { class: "figures" }, ...memoryFigures(memory));
    const phases = phasesView(this.run.summary, memory.process_index);
    this.figures.replaceChildren(element("div", {}, phases, memory.layers.length > 0 && tables));
    this.timeline.hidden = false;
  }
}
