// Turns the mouse, fingers and the wheel into what they ask of a chart.
import { type Requests, within } from "./requests";

// A click is rarely still.
const LEAST_DRAG = 4;
// Fingers that lie above each other would zoom wildly.
const LEAST_SPREAD = 20;

/** Of the columns of two fingers. */
function pinchOf([one = 0, other = one]: Iterable<number>) {
  return { middle: (one + other) / 2, spread: Math.max(Math.abs(one - other), LEAST_SPREAD) };
}

/** One for all of a chart's surfaces, since each finger may land on another. */
export class Pointers {
  /** The column of each pointer that is down. */
  private readonly down = new Map<number, number>();
  private drag: { from: number; isPan: boolean; hasMoved: boolean } | undefined;

  constructor(private readonly requests: Requests) {}

  follow(surface: HTMLElement): void {
    const columnOf = ({ clientX }: MouseEvent) =>
      within(clientX - surface.getBoundingClientRect().left, this.requests.columns());
    surface.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      surface.setPointerCapture(event.pointerId);
      this.press(event, columnOf(event));
    });
    surface.addEventListener("pointermove", (event) => {
      this.move(event, columnOf(event));
    });
    surface.addEventListener("pointerup", (event) => {
      this.release(event, columnOf(event));
    });
    for (const name of ["pointerleave", "pointercancel"] as const) {
      surface.addEventListener(name, ({ pointerId }) => {
        this.down.delete(pointerId);
        this.cancelDrag();
      });
    }
    const onWheel = (event: WheelEvent) => {
      this.onWheel(event, columnOf(event));
    };
    surface.addEventListener("wheel", onWheel, { passive: false });
  }

  private press({ pointerId, shiftKey, isPrimary }: PointerEvent, column: number): void {
    // A surface that is replaced under a finger never reports its release.
    if (isPrimary) this.down.clear();
    this.down.set(pointerId, column);
    if (this.down.size > 1) this.cancelDrag();
    else {
      this.drag = { from: column, isPan: shiftKey, hasMoved: false };
      this.requests.point(column);
    }
  }

  private move({ pointerId }: PointerEvent, column: number): void {
    const { down, drag, requests } = this;
    const [last, before] = [down.get(pointerId), pinchOf(down.values())];
    if (last !== undefined) down.set(pointerId, column);
    if (down.size > 1) {
      const { middle, spread } = pinchOf(down.values());
      requests.zoom(before.spread / spread, before.middle);
      requests.pan(before.middle - middle);
      return;
    }
    if (drag && last !== undefined) {
      drag.hasMoved ||= Math.abs(column - drag.from) >= LEAST_DRAG;
      if (drag.isPan) requests.pan(last - column);
      else if (drag.hasMoved) requests.sweep(drag.from, column);
    }
    requests.point(column);
  }

  private release({ pointerId }: PointerEvent, column: number): void {
    const { drag, requests } = this;
    this.down.delete(pointerId);
    this.drag = undefined;
    if (!drag || drag.isPan) return;
    if (drag.hasMoved) requests.chooseRange(drag.from, column);
    else requests.chooseMoment(drag.from);
  }

  private cancelDrag(): void {
    this.drag = undefined;
    this.requests.cancelSweep();
    this.requests.point(null);
  }

  // The plain wheel is left to scroll the page. A touchpad's pinch arrives as the wheel with Ctrl.
  private onWheel(event: WheelEvent, column: number): void {
    const isZoom = event.ctrlKey || event.metaKey;
    if (!isZoom && !event.shiftKey && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    const notch = Math.min(Math.max(event.deltaY, -50), 50);
    if (isZoom) this.requests.zoom(2 ** (notch / 100), column);
    else this.requests.pan(event.deltaX || event.deltaY);
  }
}
