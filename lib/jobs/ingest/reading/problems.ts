import { StacklessError } from '../../../stackless-error.ts';

/** A value or a row that cannot be loaded. */
export class BadRow extends StacklessError {
  column?: string;
  value?: string;
  /** It casts doubt on other rows too, so `max_bad_rows` does not excuse it. */
  readonly failsFile: boolean;

  constructor(problem: string, { failsFile = false, column, value }: Partial<BadRow> = {}) {
    super(problem);
    this.failsFile = failsFile;
    this.column = column;
    this.value = value;
  }
}

export interface Reject {
  line: number;
  row: number;
  column?: string;
  value?: string;
  problem: string;
}

const SHOWN_CHARACTERS = 80;

/** Users' text as a message shows it: quoted, on one line, and short. */
export function shown(text: string): string {
  return JSON.stringify(text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text);
}

export const shownList = (names: string[]): string => names.slice(0, 60).map(shown).join(', ');

export function describeReject(file: string, { line, row, column, value, problem }: Reject): string {
  const where = `${file}:${line}: row ${row}${column === undefined ? '' : `, column ${column}`}`;
  return `${where}: ${value === undefined ? '' : `${shown(value)} `}${problem}`;
}

export function notInEncoding(encoding: string, remedy = 'set encoding: to'): string {
  return `is not valid ${encoding}; ${remedy} the file's own, such as shift_jis, windows-1252 or utf-16le`;
}
