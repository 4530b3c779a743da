// What to try, in the analyzer's order and with its words for the effect.
import { type Child, element } from "../dom";
import type { Remedy } from "../model/page";
import { appendFirst } from "../widgets/parts";

function remedyView({ text, effect_text, enough }: Remedy): HTMLElement {
  const effect = element("span", { class: enough ? "enough" : "muted" }, `(${effect_text})`);
  return element("li", {}, text, " ", effect_text && effect);
}

export function remediesView(remedies: Remedy[], limit = Infinity): Child {
  if (remedies.length === 0) return null;
  const items = element("ol", { class: "remedies" });
  return element("div", {}, items, appendFirst(items, remedies, limit, remedyView));
}
