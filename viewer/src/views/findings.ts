// The cards at the top of a page: leaks and failures, in plain words.
import { type Child, element } from "../dom";
import { groupBy, isSameOwner, ownerText } from "../model/memories";
import type { Change, Failure, Finding, Growth, Layer, Summary } from "../model/page";
import { countText, secondsText } from "../model/words";
import { frameView, insideView, linesTable, originView } from "./lines";
import { list, size } from "./parts";

export const CARDS_SHOWN = 3;

// A generous allowance for CUDA's context, which no layer counts.
const CONTEXT_BYTES = 2 ** 30;

const WHAT_GROWS: Record<Layer, string> = {
  tensor: "tensors grow",
  reserved: "PyTorch's cache grows",
  driver: "CUDA memory outside PyTorch's cache grows",
  pinned: "pinned memory grows",
};

const CHANGE_WORDS: Record<Change, { title: string; tone: Tone }> = {
  new: { title: "New leak", tone: "bad" },
  worse: { title: "Faster leak", tone: "bad" },
  same: { title: "Unchanged leak", tone: "plain" },
  better: { title: "Slower leak", tone: "plain" },
  gone: { title: "Leak gone", tone: "good" },
};

type Tone = "bad" | "good" | "plain";

export function card(kind: string, tone: Tone, title: Child[], ...body: Child[]): HTMLElement {
  return element(
    "article",
    { class: `card ${kind} ${tone}` },
    element("h2", {}, ...title),
    ...body,
  );
}

function growingLines({ locations, inside }: Growth): Child[] {
  if (locations.length === 0) return [originView({ location: null, inside })];
  const row = (location: Growth["locations"][number]) =>
    locations.length === 1
      ? frameView(location)
      : element("div", { class: "sized" }, size(location.bytes), frameView(location));
  return [list(locations, 3, row), insideView(inside)];
}

export function findingCard(summary: Summary, finding: Finding, change?: Change): HTMLElement {
  const { title, tone } = change ? CHANGE_WORDS[change] : { title: "Leak", tone: "bad" as const };
  const grows = WHAT_GROWS[finding.layer];
  const what = change === "gone" ? `in the old run, ${grows.replace(/grows?$/, "grew")}` : grows;
  const rate = size(finding.bytes_per_iteration);
  return card(
    "finding",
    tone,
    [`${title} on ${ownerText(summary, finding)}: ${what} by `, rate, " per iteration"],
    element(
      "p",
      {},
      size(finding.bytes),
      ` piled up over ${countText(finding.iterations, "iteration")}, allocated by`,
    ),
    ...growingLines(finding),
  );
}

export function unclearGrowthCard(summary: Summary, growth: Growth): HTMLElement {
  return card(
    "growth",
    "plain",
    [size(growth.bytes), ` piled up on ${ownerText(summary, growth)}`],
    element("p", {}, "That is a leak if this line is in a loop, and none if it ran once."),
    ...growingLines(growth),
  );
}

// A failure at 2 GiB on a GPU of 80 looks like a mistake in the report, unless it is explained.
function roomLeft(summary: Summary, failure: Failure): Child {
  const gpu = summary.devices.find((device) => isSameOwner(device, failure));
  const capacity = gpu?.capacity_bytes ?? 0;
  const taken = Math.max(gpu?.driver?.peak_bytes ?? 0, failure.reserved_bytes);
  if (taken + failure.requested_bytes + CONTEXT_BYTES > capacity / 2) return null;
  return element(
    "p",
    { class: "muted" },
    "That is far below the GPU's ",
    size(capacity),
    ". Look for set_per_process_memory_fraction(), or for other processes on this GPU.",
  );
}

function failureCard(
  summary: Summary,
  failures: [Failure, ...Failure[]],
  title: string,
): HTMLElement {
  const last = failures.at(-1) ?? failures[0];
  const when = failures.length > 1 ? "The last time, at" : "At";
  const held = element(
    "details",
    { class: "held" },
    element("summary", {}, "What held the memory then"),
    linesTable("Lines at the failure", last.lines, last.allocated_bytes, 3),
  );
  // A leak's card has already said what filled the device.
  held.open = summary.findings.length === 0;
  return card(
    "failure",
    "bad",
    [
      `${title} on ${ownerText(summary, last)}: a request for `,
      size(last.requested_bytes),
      " failed",
      failures.length > 1 && ` (${failures.length} failures stored for this line)`,
    ],
    originView(last),
    element(
      "p",
      {},
      `${when} ${secondsText(last.seconds)}, tensors held `,
      size(last.allocated_bytes),
      " of the ",
      size(last.reserved_bytes),
      " that PyTorch had reserved.",
    ),
    roomLeft(summary, last),
    last.lines.length > 0 && held,
  );
}

/** One card for each line that failed: a job that retries fails many times in one place. */
export function failureCards(summary: Summary, title = "Out of memory"): HTMLElement {
  const groups = groupBy(summary.failures, (failure) => {
    const frame = failure.location ?? failure.inside[0];
    return [failure.process_index, failure.device, frame?.file, frame?.line];
  });
  return list(groups, CARDS_SHOWN, (group) => failureCard(summary, group, title));
}
