// Turns keys into what they ask of a chart.
import { type Requests, within } from "./requests";

const KEY_STEP_SHARE = 0.02;

export function followKeys(area: HTMLElement, requests: Requests): void {
  let cursor: number | undefined;
  let anchor: number | undefined;
  const here = () => within(cursor ?? requests.columns() / 2, requests.columns());

  const move = (direction: number, isRange: boolean) => {
    const columns = requests.columns();
    const wanted = here() + direction * Math.ceil(columns * KEY_STEP_SHARE);
    anchor = isRange ? (anchor ?? here()) : undefined;
    cursor = within(wanted, columns);
    if (anchor !== undefined) requests.markRange(anchor, cursor);
    else if (wanted !== cursor) requests.pan(wanted - cursor);
    requests.point(cursor);
  };
  const act = ({ key, shiftKey }: KeyboardEvent): boolean => {
    if (key === "ArrowLeft" || key === "ArrowRight") move(key === "ArrowLeft" ? -1 : 1, shiftKey);
    else if (key === "Enter" || key === " ") requests.confirm(here());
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
