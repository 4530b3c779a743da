// Turns the pointer, the wheel and the keys into what they ask of a chart. Places are its columns.

export interface Requests {
  columns: () => number;
  /** Null once the pointer has left. */
  point: (column: number | null) => void;
  /** A range that is still being drawn. */
  sweep: (from: number, to: number) => void;
  chooseMoment: (column: number) => void;
  chooseRange: (from: number, to: number) => void;
  /** A factor below 1 zooms in. Without a column, on what is chosen. */
  zoom: (factor: number, column?: number) => void;
  pan: (columns: number) => void;
  showAll: () => void;
}

// A click is rarely still.
const LEAST_DRAG = 4;
const KEY_STEP_SHARE = 0.02;

function within(column: number, columns: number): number {
  return Math.min(Math.max(Math.floor(column), 0), columns - 1);
}

export function followPointer(surface: HTMLElement, requests: Requests): void {
  const columnOf = ({ clientX }: MouseEvent) =>
    within(clientX - surface.getBoundingClientRect().left, requests.columns());
  let drag: { from: number; last: number; isPan: boolean; hasMoved: boolean } | undefined;

  surface.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    surface.setPointerCapture(event.pointerId);
    const from = columnOf(event);
    drag = { from, last: from, isPan: event.shiftKey, hasMoved: false };
  });
  surface.addEventListener("pointermove", (event) => {
    const column = columnOf(event);
    if (drag) {
      drag.hasMoved ||= Math.abs(column - drag.from) >= LEAST_DRAG;
      if (drag.isPan) requests.pan(drag.last - column);
      else if (drag.hasMoved) requests.sweep(drag.from, column);
      drag.last = column;
    }
    requests.point(column);
  });
  surface.addEventListener("pointerup", (event) => {
    if (drag?.isPan === false) {
      if (drag.hasMoved) requests.chooseRange(drag.from, columnOf(event));
      else requests.chooseMoment(drag.from);
    }
    drag = undefined;
  });
  for (const name of ["pointerleave", "pointercancel"]) {
    surface.addEventListener(name, () => {
      drag = undefined;
      requests.point(null);
    });
  }
  // The plain wheel is left to scroll the page. A pinch arrives as the wheel with Ctrl.
  const turn = (event: WheelEvent) => {
    const isZoom = event.ctrlKey || event.metaKey;
    if (!isZoom && !event.shiftKey && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    const notch = Math.min(Math.max(event.deltaY, -50), 50);
    if (isZoom) requests.zoom(2 ** (notch / 100), columnOf(event));
    else requests.pan(event.deltaX || event.deltaY);
  };
  surface.addEventListener("wheel", turn, { passive: false });
}

export function followKeys(area: HTMLElement, requests: Requests): void {
  let cursor: number | undefined;
  let anchor: number | undefined;
  const here = () => within(cursor ?? requests.columns() / 2, requests.columns());

  const move = (direction: number, isRange: boolean) => {
    const columns = requests.columns();
    const wanted = here() + direction * Math.ceil(columns * KEY_STEP_SHARE);
    anchor = isRange ? (anchor ?? here()) : undefined;
    cursor = within(wanted, columns);
    if (anchor !== undefined) requests.chooseRange(anchor, cursor);
    else if (wanted !== cursor) requests.pan(wanted - cursor);
    requests.point(cursor);
  };
  const act = ({ key, shiftKey }: KeyboardEvent): boolean => {
    if (key === "ArrowLeft" || key === "ArrowRight") move(key === "ArrowLeft" ? -1 : 1, shiftKey);
    else if (key === "Enter" || key === " ") requests.chooseMoment(here());
    else if (key === "+" || key === "=") requests.zoom(0.5, cursor);
    else if (key === "-") requests.zoom(2, cursor);
    else if (key === "0") requests.showAll();
    else return false;
    if (!key.startsWith("Arrow")) anchor = undefined;
    return true;
  };
  area.addEventListener("keydown", (event) => {
    const isBrowsers = event.ctrlKey || event.metaKey || event.altKey;
    if (event.target === area && !isBrowsers && act(event)) event.preventDefault();
  });
  area.addEventListener("blur", () => {
    cursor = anchor = undefined;
    requests.point(null);
  });
}
