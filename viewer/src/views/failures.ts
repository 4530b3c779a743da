// Out-of-memory errors: a card for each that ended a process, and a quiet list of the others.
import { sort } from "d3-array";
import { type Child, element } from "../dom";
import { isSameOwner, ownerText } from "../model/memories";
import type { Failure, Finding, Process, Run, Summary } from "../model/page";
import { capitalised, countText, processText, secondsText } from "../model/words";
import { card, CARDS_SHOWN, facts } from "./cards";
import { holdersTable } from "./holders";
import { kindsTable } from "./kinds";
import { linesTable, originView } from "../widgets/lines";
import { type Column, list, muted, onRequest, size, table } from "../widgets/parts";
import { segmentsView } from "./segments";
import { sumView } from "./sum";

// A failure at 2 GiB on a GPU of 80 looks like a mistake in the report, unless it is explained.
function limitView(summary: Summary, failure: Failure): Child[] {
  if (failure.limit_bytes === null || failure.layer !== "tensor") return [];
  const capacity = summary.devices.find((gpu) => isSameOwner(gpu, failure))?.capacity_bytes ?? 0;
  const rest =
    capacity > failure.limit_bytes &&
    muted(
      " of the GPU's ",
      size(capacity),
      ". The rest was taken by CUDA or other processes, or barred by set_per_process_memory_fraction().",
    );
  return ["PyTorch could use ", size(failure.limit_bytes), rest];
}

function shortfallView({ shortfall_bytes, shortfall_is }: Failure): Child[] {
  if (!shortfall_bytes) return [];
  const bytes = element("b", {}, size(shortfall_bytes));
  return shortfall_is === "estimated" ? [bytes, ", estimated"] : ["at least ", bytes];
}

function refusalView({ layer, library, requested_bytes }: Failure): Child[] {
  if (layer === "tensor") return ["a request for ", size(requested_bytes), " failed"];
  const memory = layer === "pinned" ? "pinned memory" : "memory";
  const request =
    requested_bytes === null
      ? [memory]
      : [size(requested_bytes), layer === "pinned" && ` of ${memory}`];
  return ["CUDA refused ", ...request, library !== null && ` to ${library}`];
}

function inUseView({ layer, allocated_bytes, reserved_bytes }: Failure): Child[] {
  if (layer === "pinned" || (layer !== "tensor" && reserved_bytes === 0)) return [];
  const reserved = [size(reserved_bytes), " that PyTorch had taken from the GPU"];
  return [size(allocated_bytes), " of tensors, in the ", ...reserved];
}

function fatalCard(run: Run, failure: Failure, lead: string): HTMLElement {
  const { summary } = run;
  const { kinds, parts, lines, holders, allocated_bytes, layer, sum } = failure;
  const total =
    layer === "tensor" ? allocated_bytes : lines.reduce((all, line) => all + line.bytes, 0);
  const process = summary.processes[failure.process_index];
  const held = onRequest(["Which lines held the memory then"], () =>
    linesTable("Lines at the failure", lines, total, 3),
  );
  // A finding's card has already said what filled the device.
  held.open = !summary.findings.some((finding) => finding.explains_failure);
  const byKind =
    kinds &&
    onRequest(["What the tensors were for"], () =>
      kindsTable("Kinds at the failure", kinds, parts),
    );
  if (byKind) byKind.open = true;
  const byHolder = onRequest(["What kept the tensors alive"], () =>
    holdersTable("Holders at the failure", holders, allocated_bytes),
  );
  byHolder.open = layer === "tensor";
  const whole =
    sum && onRequest(["What filled the GPU then"], () => sumView("Sum at the failure", sum));
  // A library that is refused competes with everything, and not only with tensors.
  if (whole) whole.open = layer !== "tensor";
  return card(
    "failure",
    "bad",
    [
      capitalised(`${lead}out of memory on ${ownerText(summary, failure)}: `),
      ...refusalView(failure),
    ],
    facts([
      ["When", failure.moment_text],
      ["Requested by", originView(failure)],
      ["Call", failure.api !== null && element("code", {}, failure.api)],
      ["Input", failure.shape_text],
      ["In use", ...inUseView(failure)],
      ["Limit", ...limitView(summary, failure)],
      ["Short by", ...shortfallView(failure)],
      ["Set-up", process?.set_up.text],
    ]),
    segmentsView(run, failure),
    byKind,
    holders.length > 0 && byHolder,
    whole,
    lines.length > 0 && held,
  );
}

function survivedCard(run: Run, process: Process, failures: Failure[], lead: string): HTMLElement {
  const { summary } = run;
  const survived = failures.filter((failure) => failure.survived);
  // The trace counts every failure, but stores only some.
  const count = process.failures - (failures.length - survived.length);
  const who = summary.processes.length > 1 ? processText(process) : "the job";
  const columns: Column<Failure>[] = [
    { heading: "At", kind: "figure", cell: (one) => secondsText(one.seconds) },
    { heading: "Device", kind: "name", cell: (one) => ownerText(summary, one) },
    { heading: "Refused", kind: "figure", cell: (one) => size(one.requested_bytes) },
    { heading: "In use", kind: "figure", cell: (one) => size(one.allocated_bytes) },
    {
      heading: "Requested by",
      kind: "text",
      cell: (one) => {
        const about = [one.moment_text, one.shape_text].filter(Boolean);
        return [originView(one), muted(about.join("; ")), segmentsView(run, one)];
      },
    },
  ];
  const title = capitalised(
    `${lead}${who} caught ${countText(count, "out-of-memory error")} and went on`,
  );
  return card("survived", "plain", [title], table("Caught failures", columns, survived, 3));
}

/**
 * Where a finding tells the cause, the failure's particulars must not push the timeline away.
 * Fragmentation is not seen on the timeline, but in the failure's map.
 */
export function explainsFailure(findings: Finding[]): boolean {
  return findings.some((one) => one.explains_failure && one.verdict !== "fragmentation");
}

export function failureCards(run: Run, lead = ""): HTMLElement[] {
  const { summary } = run;
  const origins = new Set(summary.job.failed_attempts.map((attempt) => attempt.process_index));
  const fatal = sort(
    summary.failures.filter((failure) => !failure.survived),
    (failure) => !origins.has(failure.process_index),
  );
  const survived = summary.processes.flatMap((process, index) => {
    const own = summary.failures.filter((failure) => failure.process_index === index);
    return own.some((failure) => failure.survived) ? [{ process, own }] : [];
  });
  // The ranks of a job mostly fail alike, so the one that failed first stands for them.
  return [
    list(fatal, 1, (failure) => fatalCard(run, failure, lead)),
    list(survived, CARDS_SHOWN, ({ process, own }) => survivedCard(run, process, own, lead)),
  ];
}
