// The sum that adds up to nvidia-smi's figure for a process, and what else was on the card.
import { type Child, element } from "../dom";
import type { Sum, SumPart } from "../model/page";
import { changeText, shareText } from "../model/words";
import { originView } from "../widgets/lines";
import { bar, type Column, muted, size, table } from "../widgets/parts";

interface Row {
  bytes: number | null;
  what: Child[];
  isTotal?: boolean;
}

function partRow(part: SumPart): Row {
  // Where the context was made and kernels were first used is nothing to act on.
  const isIncidental = part.part === "context" || part.part === "modules";
  const hasOrigin = !isIncidental && (part.location !== null || part.inside.length > 0);
  const name = element("b", {}, part.label);
  return { bytes: part.bytes, what: [name, muted(" ", part.note), hasOrigin && originView(part)] };
}

function closingRows({ process_bytes, unexplained_bytes }: Sum, counted: number): Row[] {
  const row = (bytes: number, name: string, note: string): Row => ({
    bytes,
    what: [element("b", {}, name), muted(" ", note)],
  });
  if (process_bytes === null) {
    const note = "NVML gave no figure for this process, so nvidia-smi may show more";
    return [{ ...row(counted, "total of what was seen", note), isTotal: true }];
  }
  const rest = unexplained_bytes ?? 0;
  return [
    row(rest, "unexplained", rest < 0 ? "the parts come to more than NVML's figure" : ""),
    { ...row(process_bytes, "total", "as nvidia-smi shows it for this process"), isTotal: true },
  ];
}

function otherRows({ other_bytes, other_processes }: Sum): Row[] {
  if (other_processes.length === 0 && !other_bytes) return [];
  const each = other_processes.map(({ pid, rank, bytes }) =>
    element(
      "div",
      {},
      `pid ${pid}${rank === null ? "" : `, rank ${rank} of this job`}: `,
      size(bytes),
    ),
  );
  return [{ bytes: other_bytes, what: [element("b", {}, "other processes on this GPU"), ...each] }];
}

function amount({ bytes, isTotal }: Row): HTMLElement {
  const view =
    bytes !== null && bytes < 0
      ? element("data", { value: String(bytes) }, changeText(bytes))
      : size(bytes);
  return isTotal ? element("b", { class: "total" }, view) : view;
}

export function sumView(name: string, sum: Sum): HTMLElement {
  const counted = sum.parts.reduce((total, part) => total + part.bytes, 0);
  const whole = sum.process_bytes ?? counted;
  const held: Column<Row> = { heading: "Held", kind: "figure", cell: amount };
  const share: Column<Row> = {
    heading: "Share",
    kind: "name",
    cell: ({ bytes, isTotal }) =>
      !isTotal && bytes !== null && bytes >= 0 && [bar(bytes, whole), shareText(bytes, whole)],
  };
  const what = (heading: string): Column<Row> => ({
    heading,
    kind: "text",
    cell: (row) => row.what,
  });
  const rows = [...sum.parts.map(partRow), ...closingRows(sum, counted)];
  const apart = [...sum.outside.map(partRow), ...otherRows(sum)];
  return element(
    "div",
    { class: "sum" },
    table(name, [held, share, what("Part")], rows),
    apart.length > 0 && table(`${name}: outside it`, [held, what("Not in that total")], apart),
  );
}
