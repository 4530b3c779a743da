// A box that says what is under the pointer or the keyboard's focus.
import { type Child, element } from "../dom";

const MARGIN = 12;

export class Hint {
  readonly root = element("div", { class: "hint-box", role: "status", hidden: "" });

  /** It goes when the pointer or the focus leaves `owner`. */
  constructor(owner: Element) {
    for (const event of ["pointerleave", "focusout"]) owner.addEventListener(event, this.hide);
    owner.addEventListener("keydown", (event) => {
      if ((event as KeyboardEvent).key === "Escape") this.hide();
    });
  }

  readonly hide = (): void => {
    this.root.hidden = true;
  };

  /** Beneath a place in the window, or above it where there is no room. */
  show(near: { left: number; top: number; bottom: number }, ...content: Child[]): void {
    this.root.replaceChildren(element("div", {}, ...content));
    this.root.hidden = false;
    this.root.style.left = this.root.style.top = "0";
    const { left, top, width, height } = this.root.getBoundingClientRect();
    const x = Math.min(near.left, document.documentElement.clientWidth - width - MARGIN);
    const fits = near.bottom + MARGIN + height < window.innerHeight;
    const y = fits ? near.bottom + MARGIN : near.top - MARGIN - height;
    this.root.style.left = `${Math.max(x, 0) - left}px`;
    this.root.style.top = `${y - top}px`;
  }
}

export function atPointer({ clientX, clientY }: MouseEvent) {
  return { left: clientX, top: clientY, bottom: clientY + MARGIN / 2 };
}
