// How a bad row is reported: in a message, and as a line of the rejects file.
import { csvField } from './staged-csv.ts';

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

/** The BOM makes Excel read it as UTF-8. */
export const REJECTS_HEADER = '\ufefffile,line,row,column,value,problem,record\r\n';

/** An apostrophe keeps a spreadsheet from running a cell as a formula. */
function cell(text = ''): string {
  const visible = text.replaceAll('\0', '\\0');
  return text && csvField(/^\s*[=+\-@]|^[\t\r]/.test(visible) ? `'${visible}` : visible);
}

export function rejectLine(file: string, { line, row, column, value, problem }: Reject, record: string): string {
  return `${[cell(file), line, row, cell(column), cell(value), cell(problem), cell(record)].join(',')}\r\n`;
}
