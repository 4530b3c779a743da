// What was recorded, and what limits the trust that the figures deserve.
import { element } from "../dom";
import { groupBy } from "../model/memories";
import type { Process, Summary } from "../model/page";
import { capitalised, countText, listText, processText, secondsText } from "../model/words";
import { type Column, table } from "../widgets/parts";

const ENDINGS: Record<Process["ended"], string> = {
  exit: "exited",
  running: "still running",
  killed: "cut off",
  stopped: "recording stopped",
  snapshot: "not in a snapshot",
};

function endingText({ ended, told_to_stop }: Process): string {
  return told_to_stop && ended !== "stopped" ? "told to stop" : ENDINGS[ended];
}

/** Without the folders of absolute paths, which would push the script's name out of a heading. */
export function commandText({ processes }: Summary): string {
  return (processes[0]?.command ?? "").replace(/(^| )\/\S*\/(?=\S)/g, "$1");
}

export function simulatedNotice(subject: string): HTMLElement {
  return element(
    "p",
    { class: "notice simulated" },
    element("b", {}, "Simulated. "),
    `${subject} on a simulated GPU: times are not real, and code that branches on tensor values may differ.`,
  );
}

export function isSimulated({ processes }: Summary): boolean {
  return processes.some((process) => process.simulated);
}

function notice(heading: string, text: string): HTMLElement {
  return element("p", { class: "notice" }, element("b", {}, `${heading}: `), text);
}

/** What befell the job as a whole, and then each caveat once, with the processes that it is about. */
export function notices({ processes, job }: Summary, heading = "Note"): HTMLElement[] {
  const whole = [job.runs_text ?? [], job.gaps, job.failed_attempts.map(({ text }) => text)].flat();
  const notes = processes.flatMap((process) => {
    const running = process.ended === "running" ? ["the job was still running"] : [];
    const texts = new Set([...running, ...process.notes, process.cupti.work?.note ?? []].flat());
    return [...texts].map((text) => ({ text, process }));
  });
  const own = groupBy(notes, (note) => note.text).map((group) => {
    const names = listText(group.map((note) => processText(note.process)));
    const about = group.length < processes.length ? ` (${names})` : "";
    return notice(heading + about, group[0].text);
  });
  return [...whole.map((text) => notice(heading, text)), ...own];
}

export function processesSection({ processes }: Summary, heading: string): HTMLElement {
  const columns: Column<Process>[] = [
    {
      heading: "Process",
      kind: "name",
      cell: (one) => capitalised(processText(one)) + (one.rank === null ? "" : `, pid ${one.pid}`),
    },
    { heading: "Host", kind: "name", cell: (one) => one.host },
    { heading: "Recorded", kind: "figure", cell: (one) => secondsText(one.seconds) },
    { heading: "End", kind: "name", cell: endingText },
    {
      heading: "Command and trace",
      kind: "text",
      cell: (one) => [
        element("code", {}, one.command),
        element("div", { class: "muted" }, one.trace),
      ],
    },
  ];
  const name = `${heading}: ${countText(processes.length, "trace")}`;
  return element("section", {}, element("h2", {}, name), table(heading, columns, processes, 8));
}
