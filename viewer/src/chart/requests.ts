// What the pointer and the keys can ask of a chart. Places are its columns.

export interface Requests {
  columns: () => number;
  /** Null once the pointer has left. */
  point: (column: number | null) => void;
  /** A range that is still being drawn. */
  sweep: (from: number, to: number) => void;
  cancelSweep: () => void;
  /** A click. */
  chooseMoment: (column: number) => void;
  /** The end of a drag. */
  chooseRange: (from: number, to: number) => void;
  /** A range that the next key may widen, so the view stays as it is. */
  markRange: (from: number, to: number) => void;
  /** The Enter key. */
  confirm: (column: number) => void;
  /** A factor below 1 zooms in. Without a column, on what is chosen. */
  zoom: (factor: number, column?: number) => void;
  pan: (columns: number) => void;
  showAll: () => void;
}

export function within(column: number, columns: number): number {
  return Math.min(Math.max(Math.floor(column), 0), columns - 1);
}
