// Lays a process's phases out in rows, so that each has a stretch of one row to itself.
import type { Band } from "./detail";
import { activeSpan, lengthOf } from "./timeline";

/** In order of time. */
export type PhaseRow = Band[];

function overlap(one: Band, other: Band): boolean {
  const [first, second] = [activeSpan(one), activeSpan(other)];
  return first.start < second.end && second.start < first.end;
}

/** The longest come first, which puts a phase above those that it calls. */
export function phaseRowsOf(bands: Band[]): PhaseRow[] {
  const length = (band: Band) => lengthOf(activeSpan(band));
  const rows: PhaseRow[] = [];
  for (const band of [...bands].sort((one, other) => length(other) - length(one))) {
    const row = rows.find((others) => !others.some((other) => overlap(band, other)));
    if (row) row.push(band);
    else rows.push([band]);
  }
  for (const row of rows) row.sort((one, other) => activeSpan(one).start - activeSpan(other).start);
  return rows;
}
