// All the GPUs of a job, side by side.
import { button, element } from "../dom";
import type { Memory } from "../model/memories";
import type { Run } from "../model/page";

/** Null where there are not two GPUs to compare. The host's memories are ignored. */
export function overviewSection(
  _run: Run,
  memories: Memory[],
  open: (memory: Memory) => void,
): HTMLElement | null {
  const gpus = memories.filter((memory) => memory.device !== null);
  if (gpus.length < 2) return null;
  const ways = gpus.map((gpu) =>
    button(gpu.title, () => {
      open(gpu);
    }),
  );
  return element("section", { class: "overview" }, ...ways);
}
