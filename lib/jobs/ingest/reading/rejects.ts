import type { Reject } from './problems.ts';
import { csvField } from './staged-csv.ts';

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
