// The curves' names. One can dwarf the curve that matters, so each can be turned off.
import { element } from "../dom";
import type { Curve } from "../model/plot";
import { FADED } from "./theme";

export function swatch({ tone, shape, isFaded }: Curve): HTMLElement {
  const node = element("span", { class: `swatch ${shape}` });
  node.style.color = `var(--${tone})`;
  if (isFaded) node.style.opacity = String(FADED);
  return node;
}

export class Legend {
  readonly root = element("div", { class: "legend" });
  // By label, so that a choice outlasts a change of axis.
  private readonly choices = new Map<string, boolean>();

  constructor(private readonly onChange: () => void) {}

  shows(curve: Curve): boolean {
    return this.choices.get(curve.label) ?? !curve.startsHidden;
  }

  list(curves: Curve[]): void {
    const hasPicked = curves.some(({ isFaded }) => isFaded);
    const keys = curves.map((curve) => {
      const box = element("input", { type: "checkbox" });
      box.checked = this.shows(curve);
      box.addEventListener("change", () => {
        this.choices.set(curve.label, box.checked);
        this.onChange();
      });
      const traits = { title: curve.about, class: hasPicked && !curve.isFaded ? "picked" : "" };
      const name = element("bdi", {}, curve.label);
      return element("label", traits, curves.length > 1 && box, swatch(curve), name);
    });
    this.root.replaceChildren(...keys);
  }
}
