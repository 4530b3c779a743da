// What made a GPU's peak, and what would lower it.
import { element } from "../dom";
import type { Memory } from "../model/memories";
import type { Peak, TensorGroup } from "../model/page";
import { stepOf } from "../model/step";
import { capitalised, kindLabel, numberText } from "../model/words";
import { type Fact, facts } from "./cards";
import { kindsTable } from "./kinds";
import { originView, placeView } from "../widgets/lines";
import { type Column, muted, onRequest, size, table } from "../widgets/parts";
import { remediesView } from "./remedies";
import { stepView } from "./step";

const REMEDIES_SHOWN = 3;
const GROUPS_SHOWN = 5;

function groupView(group: TensorGroup): HTMLElement {
  const { text, module, location, inside } = group;
  // Under a trainer, the user's own line is the same for all. With no module, the text has the line.
  const frame = module !== null && (inside[0] ?? location);
  const line = frame && element("span", { class: "inside" }, placeView(frame));
  return onRequest([element("bdi", {}, capitalised(text)), " ", line], () =>
    facts([
      ["Module", module !== null && element("code", {}, module)],
      ["Allocated by", originView(group)],
    ]),
  );
}

function groupsTable(groups: TensorGroup[]): HTMLElement {
  const columns: Column<TensorGroup>[] = [
    { heading: "Held", kind: "figure", cell: ({ bytes }) => size(bytes) },
    {
      heading: "Count × size",
      kind: "figure",
      cell: ({ blocks, bytes_each }) => [`${numberText(blocks)} × `, size(bytes_each)],
    },
    { heading: "Largest groups of tensors", kind: "text", cell: groupView },
  ];
  return table("Largest tensors at the peak", columns, groups, GROUPS_SHOWN);
}

/** As in the terminal, the finding of a failure or a leak has the advice. */
function advice({ findings, failures }: Memory, { remedies, batch_text }: Peak): Fact[] {
  const hasFailed = failures.some(({ survived }) => !survived);
  if (hasFailed || findings.some(({ verdict }) => verdict === "leak")) return [];
  const told = new Set(findings.flatMap((finding) => finding.remedies.map(({ id }) => id)));
  const untold = remedies.filter(({ id }) => !told.has(id));
  return [
    ["Largest batch", batch_text],
    ["To lower it", remediesView(untold, REMEDIES_SHOWN)],
  ];
}

function kindFacts({ activations, kv_bytes_per_token: perToken }: Peak): Fact[] {
  const cache = perToken === null ? [] : [size(perToken), " for each token of each sequence"];
  return [
    [kindLabel("activations").name, activations?.text],
    [kindLabel("kv_cache").name, ...cache],
  ];
}

export function peakSection(memory: Memory): HTMLElement | null {
  const { peak, title, kinds, parts, failures } = memory;
  if (!peak) return null;
  const step = peak.profile && stepOf(peak.profile);
  const isAtFailure = failures.some((one) => !one.survived && one.allocated_bytes === peak.bytes);
  const byKind =
    kinds &&
    onRequest(["Each kind, with its modules and data types"], () =>
      kindsTable("Kinds at the peak", kinds, parts),
    );
  if (byKind) byKind.open = !step;
  const lack =
    "This page has no room for this peak's tensors. A report of its trace alone has them.";
  return element(
    "section",
    { class: "peak" },
    element(
      "h2",
      {},
      `The peak on ${title}: `,
      size(peak.bytes),
      ` of tensors ${peak.moment_text}`.trimEnd(),
    ),
    step && stepView(step, isAtFailure ? "Peak: out of memory" : "Peak"),
    facts([...kindFacts(peak), ...advice(memory, peak)]),
    peak.tensors.length > 0 && groupsTable(peak.tensors),
    byKind,
    !peak.profile && element("p", {}, muted(lack)),
  );
}
