// One memory in detail at a time, drawn when it is chosen, so that a thousand ranks cost no more than one.
import { type Choices, choices, element } from "../dom";
import { isRoutine, isSameOwner, type Memory, peakOf, troubledFirst } from "../model/memories";
import type { Finding, Growth, Run } from "../model/page";
import { capitalised } from "../model/words";
import { memoryFigures, memoryHeading } from "./memory";
import { phasesView } from "./phases";
import { TimelineView } from "./timeline";

interface Option {
  label: string;
  memory: Memory;
}

export class Devices {
  /** The two can be placed apart. */
  readonly timeline = element("section", { class: "memory", hidden: "" });
  readonly figures = element("div", {});

  private readonly body = element("div", {});
  private readonly options: Option[];
  private readonly picker: Choices<Option>;
  private readonly views = new Map<Memory, TimelineView>();
  private shown: TimelineView | undefined;

  constructor(
    private readonly run: Run,
    private readonly memories: Memory[],
  ) {
    const telling = memories.filter((memory) => !isRoutine(memory));
    const offered = telling.length > 0 ? telling : memories;
    this.options = offered.map((memory) => ({ label: capitalised(memory.title), memory }));
    this.picker = choices("Show", this.options, ({ memory }) => {
      this.show(memory);
    });
    if (offered.length > 1) this.timeline.append(this.picker.root);
    this.timeline.append(this.body);
    const [finding] = run.summary.findings;
    const fullestFirst = [...offered].sort((one, other) => peakOf(other) - peakOf(one));
    const first =
      offered.find((memory) => finding && isSameOwner(memory, finding)) ??
      troubledFirst(fullestFirst)[0];
    if (first) this.show(first);
  }

  /** Scrolls to it, too. */
  open(memory: Memory): void {
    const isByKeyboard = document.activeElement?.matches(":focus-visible");
    this.show(memory);
    this.timeline.scrollIntoView();
    if (isByKeyboard) this.viewOf(memory)?.focus();
  }

  showEvidence(finding: Finding | Growth, title: string): void {
    const memory = this.memories.find((one) => isSameOwner(one, finding));
    if (!memory) return;
    this.open(memory);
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
    if (option) this.picker.press(option);
    const view = this.viewOf(memory);
    if (this.shown && this.shown !== view) view?.continueFrom(this.shown);
    this.shown = view;
    this.body.replaceChildren(memoryHeading(memory), this.timelineOf(memory));
    const tables = element("section", { class: "figures" }, ...memoryFigures(memory));
    const phases = phasesView(this.run.summary, memory.process_index);
    this.figures.replaceChildren(element("div", {}, phases, memory.layers.length > 0 && tables));
    this.timeline.hidden = false;
  }
}
