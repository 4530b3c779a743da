// A memory's timeline and its inspector, which follow each other.
import { Chart } from "../chart/chart";
import { button, type Choices, choices, element } from "../dom";
import { Inspector } from "../inspector/inspector";
import { carriedOver, type Ruler, secondsOf, spanOn } from "../model/axis";
import { evidenceOf, fullestMoment } from "../model/evidence";
import type { Memory } from "../model/memories";
import { memoryPlot, rulersOf, type Stacking, stackingsOf } from "../model/memory_plot";
import type { Finding, Growth, Run } from "../model/page";
import { lengthOf, type Span } from "../model/timeline";
import { hostChart } from "./host_chart";

// Of a finding's span, shown on either side of it.
const MARGIN_SHARE = 0.12;

export class TimelineView {
  readonly root: HTMLElement;
  private readonly chart: Chart;
  private readonly inspector: Inspector | undefined;
  private readonly banner = element("p", { class: "evidence", hidden: "" });
  private readonly stackings: [Stacking, ...Stacking[]];
  private readonly stackingChoices: Choices<Stacking>;
  private readonly rulers: [Ruler, ...Ruler[]];
  private readonly rulerChoices: Choices<Ruler>;
  private stacking: Stacking;
  private ruler: Ruler;
  private finding: Growth | undefined;
  /** In seconds. */
  private chosen: Span | undefined;

  /** `siblings` are all the memories of its process. */
  constructor(
    run: Run,
    private readonly memory: Memory,
    siblings: Memory[],
  ) {
    this.rulers = rulersOf(memory, siblings);
    this.stackings = stackingsOf(run, memory);
    [this.stacking, this.ruler] = [this.stackings[0], this.rulers[0]];
    this.stackingChoices = choices("Stack by", this.stackings, this.stack.bind(this));
    this.rulerChoices = choices("Over", this.rulers, this.measure.bind(this));
    const controls = [
      this.stackings.length > 1 && this.stackingChoices.root,
      this.rulers.length > 1 && this.rulerChoices.root,
    ];
    const listener = {
      onMoment: (span: Span) => {
        const seconds = fullestMoment(this.history(), secondsOf(this.ruler.clock, span));
        this.inspect({ start: seconds, end: seconds });
      },
      onRange: (span: Span) => {
        this.inspect(secondsOf(this.ruler.clock, span));
      },
    };
    const canInspect = memory.histories.length > 0;
    this.chart = new Chart(this.plot(), controls, canInspect ? listener : undefined);
    if (canInspect) {
      this.inspector = new Inspector(run, memory.histories);
      this.inspector.onChoose = (start, end) => {
        this.follow({ start, end: end ?? start });
      };
      const peak = this.peak();
      if (peak) this.mark(peak);
    }
    const host = siblings.find((other) => other !== memory && other.device === null);
    const beneath = host && hostChart(run, host, this.chart, () => this.ruler);
    this.root = element("div", {}, this.banner, this.chart.root, beneath, this.inspector?.root);
  }

  /** Takes over how another memory was being looked at, so that the two can be compared. */
  continueFrom(other: TimelineView): void {
    const alike = <T extends { label: string }>(all: T[], { label }: T, otherwise: T) =>
      all.find((one) => one.label === label) ?? otherwise;
    const stacking = alike(this.stackings, other.stacking, this.stacking);
    this.stackingChoices.press(stacking);
    this.stack(stacking);
    const ruler = alike(this.rulers, other.ruler, this.ruler);
    this.rulerChoices.press(ruler);
    // Each process has a clock of its own.
    this.measure(ruler, other.memory.process === this.memory.process ? other : this);
  }

  showEvidence(finding: Finding | Growth, title: string): void {
    const { choice, view } = evidenceOf(this.memory, finding);
    // The cache and the context have no lines of their own, and are seen among the layers.
    const byLine = this.stackings.find(({ by, layer }) => by === "line" && layer === finding.layer);
    this.stacking = byLine ?? this.stackings[0];
    this.stackingChoices.press(this.stacking);
    this.finding = finding;
    const close = button("Clear", this.clearEvidence.bind(this));
    this.banner.replaceChildren(element("span", {}, element("b", {}, "Showing "), title), close);
    this.banner.hidden = false;

    const plot = this.plot();
    const span = view ? spanOn(this.ruler.clock, view) : plot.axis.opening;
    const margin = view ? lengthOf(span) * MARGIN_SHARE : 0;
    this.chart.draw(plot, { start: span.start - margin, end: span.end + margin });
    this.inspect(choice);
  }

  focus(): void {
    this.chart.focus();
  }

  private plot() {
    return memoryPlot(this.memory, this.stacking, this.ruler, this.finding);
  }

  private history() {
    return this.memory.histories.find(({ layer }) => layer === this.stacking.layer);
  }

  private peak(): Span | undefined {
    const peak = this.history()?.landmarks.find(({ what }) => what === "peak");
    return peak && { start: peak.seconds, end: peak.seconds };
  }

  /** A finding sets the zoom and what is inspected, so both go back to how they opened. */
  private clearEvidence(): void {
    this.chosen = undefined;
    this.stack(this.stacking, this.ruler.axis.opening);
    const peak = this.peak();
    if (peak) this.inspect(peak, true);
    this.chart.focus();
  }

  private stack(stacking: Stacking, span = this.chart.span): void {
    const isOtherLayer = stacking.layer !== this.stacking.layer;
    [this.stacking, this.finding, this.banner.hidden] = [stacking, undefined, true];
    this.chart.draw(this.plot(), span);
    if (!this.chosen) return;
    if (isOtherLayer) this.inspect(this.chosen, true);
    else this.mark(this.chosen);
  }

  private measure(ruler: Ruler, model: TimelineView = this): void {
    const span = carriedOver(model.chart.span, model.ruler, ruler);
    this.ruler = ruler;
    this.chart.draw(this.plot(), span);
    if (this.chosen) this.mark(this.chosen);
  }

  private mark(seconds: Span): void {
    this.chosen = seconds;
    this.chart.mark(spanOn(this.ruler.clock, seconds));
  }

  /** The inspector keeps the layer that was chosen in it, unless the chart has just moved to another. */
  private inspect(seconds: Span, movesLayer = this.finding !== undefined): void {
    const layer = movesLayer ? this.history()?.layer : undefined;
    if (lengthOf(seconds) > 0) this.inspector?.showRange(seconds.start, seconds.end, layer);
    else this.inspector?.showMoment(seconds.start, layer);
    this.mark(seconds);
  }

  private follow(seconds: Span): void {
    this.mark(seconds);
    const [{ start, end }, { span }] = [spanOn(this.ruler.clock, seconds), this.chart];
    if (start < span.start || end > span.end) this.chart.showAll();
  }
}
