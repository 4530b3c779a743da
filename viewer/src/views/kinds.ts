// A device's tensors by what they were for, each kind opening into its modules.
import { element } from "../dom";
import type { Kind, KindPart, Kinds } from "../model/page";
import { kindLabel, shareText } from "../model/words";
import { bar, type Column, list, muted, onRequest, size, sized, table } from "../widgets/parts";

function totalOf(parts: KindPart[]): number {
  return parts.reduce((sum, part) => sum + part.bytes, 0);
}

function partView({ kind, module, dtype, trainable, bytes }: KindPart): HTMLElement {
  const role = kind === "parameters" && trainable !== null && (trainable ? "trainable" : "frozen");
  const name = module === null ? "outside any module" : element("code", {}, module);
  const verb = module !== null && (kind === "activations" || kind === "other") && "made by ";
  const traits = muted([dtype, role].filter(Boolean).join(", "));
  return sized(bytes, element("div", {}, verb, name, " ", traits));
}

function kindView(kind: Kind, parts: KindPart[]): HTMLElement {
  const { name, meaning } = kindLabel(kind);
  const dtypes = [...new Set(parts.flatMap((part) => part.dtype ?? []))].join(", ");
  const bytesOf = (trainable: boolean) =>
    totalOf(parts.filter((one) => one.trainable === trainable));
  const split =
    kind === "parameters" && bytesOf(false) > 0
      ? [" ", size(bytesOf(true)), " trainable, ", size(bytesOf(false)), " frozen"]
      : [];
  const about = muted(` ${meaning}`, dtypes && ` (${dtypes})`, split.length > 0 && ":");
  const title = [element("b", {}, name), about, ...split];
  return onRequest(title, () => list(parts, 6, partView));
}

export function kindsTable(name: string, kinds: Kinds, parts: KindPart[]): HTMLElement {
  const total = totalOf(parts);
  const partsOf = (kind: Kind) => parts.filter((part) => part.kind === kind);
  const columns: Column<Kind>[] = [
    { heading: "Held", kind: "figure", cell: (kind) => size(kinds[kind]) },
    {
      heading: "Share",
      kind: "name",
      cell: (kind) => [bar(kinds[kind], total), shareText(kinds[kind], total)],
    },
    { heading: "Kind of tensor", kind: "text", cell: (kind) => kindView(kind, partsOf(kind)) },
  ];
  const held = (Object.keys(kinds) as Kind[]).filter((kind) => kinds[kind] > 0);
  return table(name, columns, held);
}
