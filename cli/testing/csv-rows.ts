import { HEAD_BYTES } from '../../lib/compiler/ingest/spec.ts';
import { counted } from '../../lib/counted.ts';
import { layoutOf, type LayoutSettings } from '../../lib/jobs/ingest/reading/layout.ts';
import { RecordReader } from '../../lib/jobs/ingest/reading/record-reader.ts';
import { type Place, UserError } from '../../lib/user-error.ts';
import { readText } from '../project/read-text.ts';
import type { Written, WrittenMap } from './written.ts';

const SETTINGS: LayoutSettings = { encoding: 'utf-8', quotes: true, header: true, columns: [] };

/** A CSV file's rows, read as an ingest reads them. `namedAt` is where the test names it. */
export function readCsvRows(file: string, namedAt: Place): { header: string[]; rows: WrittenMap[] } {
  const text = readText(file);
  if (text === undefined)
    throw new UserError(`There is no ${file}. A CSV's path starts at the test's folder.`, namedAt);
  const bytes = Buffer.from(text);
  const head = bytes.subarray(0, HEAD_BYTES);
  const { syntax, headers, body, quotesAll } = layoutOf(file, head, SETTINGS);
  const header = headers.slice(0, headers.findLastIndex(Boolean) + 1);
  if (header.includes('') || new Set(header).size < header.length) {
    throw new UserError('Give each column of the header a name of its own.', { file, line: body.line - 1 });
  }
  // Where a spreadsheet separates with semicolons, the comma may be the decimal mark.
  const asNumbers = header.map((name) => ({ name, type: 'FLOAT64' as const }));
  const style = syntax.separator === ';' ? layoutOf(file, head, { ...SETTINGS, columns: asNumbers }).style : undefined;

  const reader = new RecordReader(bytes, syntax, { whole: true, ...body });
  const rows: WrittenMap[] = [];
  while (reader.read()) {
    const place = { file, line: reader.line };
    if (reader.isBlank) continue;
    if (reader.flaw) throw new UserError('A quote is not closed where its field ends. Inside quotes, write "".', place);
    if (reader.count < header.length || reader.overflows(header.length)) {
      throw new UserError(
        `This row has ${counted(reader.count, 'field')}, and the header has ${header.length}.`,
        place,
      );
    }
    const cells = header.map((name, field): [string, Written] => {
      const text = reader.text(field);
      const isNull = (quotesAll || !reader.quoted[field]) && (text === '' || text === 'NULL');
      // Programs quote what they like, so quotes say nothing of a column's type.
      return [name, isNull ? { kind: 'null', place } : { kind: 'text', place, text, quoted: false, style }];
    });
    rows.push({ kind: 'map', place, entries: new Map(cells) });
  }
  return { header, rows };
}
