import { isUtf8 } from 'node:buffer';
import { HEAD_BYTES, type IngestColumn, type IngestSpec } from '../../../compiler/ingest/spec.ts';
import { UserError } from '../../../user-error.ts';
import { decimalMarkOf } from '../values/numbers.ts';
import type { Style } from '../values/read.ts';
import { orderOf } from '../values/times.ts';
import type { Cursor } from './cuts.ts';
import { notInEncoding, shownList } from './problems.ts';
import { RecordReader, type Syntax } from './record-reader.ts';

/** What the head of a file says about the rest. It is settled once, so that every chunk reads alike. */
export interface Layout {
  format: 'delimited' | 'jsonl';
  syntax: Syntax;
  headers: string[];
  /** The field of each declared column, or -1. */
  fields: number[];
  /** How many fields a row may have. Those past the header must be empty. */
  mostFields: number;
  /** The file quotes every field, even in its header, so `""` is an empty cell like any other. */
  quotesAll: boolean;
  style: Style;
  body: Cursor;
}

export type LayoutSettings = Pick<
  IngestSpec,
  'format' | 'encoding' | 'separator' | 'quotes' | 'trim' | 'header' | 'columns' | 'decimal' | 'dateOrder' | 'transform'
>;

const SEPARATORS = [',', '\t', ';', '|'];
/** The header is among this many rows that are not blank. */
const HEADER_ROWS = 50;
const SAMPLE_ROWS = 1000;

const exactName = (name: string): string => name.normalize('NFKC').trim();
export const looseName = (name: string): string =>
  exactName(name)
    .toLowerCase()
    .replace(/[\s_\-\ufeff]/g, '');

function formatOf(name: string): 'csv' | 'tsv' | 'jsonl' {
  const extension = /\.(\w+)(?:\.gz)?$/i.exec(name.replace(/\.gz$/i, ''))?.[1]?.toLowerCase() ?? '';
  return ['jsonl', 'ndjson', 'json'].includes(extension) ? 'jsonl' : ['tsv', 'tab'].includes(extension) ? 'tsv' : 'csv';
}

export function refuseZip(file: string, head: Buffer): void {
  if (head.toString('latin1', 0, 4) !== 'PK\x03\x04') return;
  throw new UserError('it is a workbook or a zip archive; save it as CSV, plain or gzip', { file });
}

/** `head` is the first HEAD_BYTES of the file's text. */
export function layoutOf(file: string, head: Buffer, spec: LayoutSettings): Layout {
  refuseZip(file, head);
  const offset = head.toString('utf8', 0, 3) === '\ufeff' ? 3 : 0;
  const top = { offset, line: 1, row: 1 };
  const declared: Style = { decimal: spec.decimal ?? '.', dateOrder: spec.dateOrder };
  const format = spec.format ?? formatOf(file);
  if (format === 'jsonl') {
    // A failed export often leaves an empty file, and loading it would replace good rows with none.
    if (head.length === 0) throw new UserError('it is empty; a file with no rows needs one blank line', { file });
    return {
      format,
      syntax: { quotes: false },
      headers: [],
      fields: [],
      mostFields: 1,
      quotesAll: false,
      style: declared,
      body: top,
    };
  }
  const separators = spec.separator ? [spec.separator] : format === 'tsv' ? ['\t', ...SEPARATORS] : SEPARATORS;
  const tables = separators.map((separator) => topRows(head, offset, { separator, quotes: spec.quotes }));
  const header = (spec.header ? byNames(tables, spec.columns) : undefined) ?? byShape(tables);
  if (!header && spec.header) {
    const problem = head.length < HEAD_BYTES ? 'it is empty' : `it has no header in its first ${HEAD_BYTES / 1024} KiB`;
    throw new UserError(`${problem}; a file with no rows still needs its header`, { file });
  }
  // A header written as `a, b, c` shows that the spaces belong to the separator.
  const isSpaced =
    header !== undefined && header.cells.length > 1 && header.cells.slice(1).every((cell) => cell.startsWith(' '));
  const separator = header?.syntax.separator ?? separators[0];
  const syntax = { separator, quotes: spec.quotes, padded: spec.trim ?? isSpaced };
  const { columns } = spec;
  const table =
    header && spec.header
      ? { headers: header.cells.map((cell) => cell.trim()), fields: fieldsOf(file, header, spec), body: header.after }
      : { headers: columns.map(({ name }) => name), fields: columns.map((_, at) => at), body: top };
  const layout = { format: 'delimited', syntax, ...table, quotesAll: header?.isQuoted ?? false } as const;
  const sample = sampleRows(head, syntax, table.body);
  // Separators that end every row are padding. On some rows only, they are the sign of a value that was not quoted.
  const mostFields = Math.max(
    table.headers.length,
    Math.min(...sample.map(({ length }) => length), sample[0]?.length ?? 0),
  );
  return { ...layout, mostFields, style: styleOf(sample, layout, spec) };
}

interface Row {
  syntax: Syntax;
  cells: string[];
  line: number;
  isQuoted: boolean;
  bytes: Buffer;
  after: Cursor;
}

function topRows(head: Buffer, offset: number, syntax: Syntax): Row[] {
  const reader = new RecordReader(head, syntax, { whole: head.length < HEAD_BYTES, offset });
  const rows: Row[] = [];
  while (rows.length < HEADER_ROWS && reader.read()) {
    if (reader.isBlank || reader.flaw) continue;
    rows.push({
      syntax,
      cells: reader.texts(),
      line: reader.line,
      isQuoted: reader.quoted.slice(0, reader.count).every(Boolean),
      bytes: head.subarray(reader.start, reader.end),
      after: { offset: reader.next, line: reader.nextLine, row: 1 },
    });
  }
  return rows;
}

/** The first row, under any separator, that names the most columns. */
function byNames(tables: Row[][], columns: IngestColumn[]): Row | undefined {
  const wanted = columns.map(({ name, header }) => looseName(header ?? name));
  let best: { row: Row; score: number } | undefined;
  for (const row of tables.flat()) {
    if (best?.score === wanted.length && row.cells.length <= best.row.cells.length) continue;
    const names = new Set(row.cells.map(looseName));
    const score = wanted.filter((name) => names.has(name)).length;
    const isWider = best && score === best.score && row.cells.length > best.row.cells.length;
    if (score > (best?.score ?? 0) || isWider) best = { row, score };
  }
  return best?.row;
}

/** The header when no row names a column: the first well-filled row of the width that most rows have. */
function byShape(tables: Row[][]): Row | undefined {
  let best: { row: Row; score: number } | undefined;
  for (const rows of tables) {
    for (const row of rows) {
      const width = row.cells.length;
      const filled = row.cells.filter((cell) => cell.trim() !== '').length;
      const alike = rows.filter(({ cells }) => cells.length === width).length;
      const score = width > 1 && filled * 2 > width ? alike + width / 1e6 : 0;
      if (!best || score > best.score) best = { row, score };
    }
  }
  return best?.row;
}

function fieldsOf(file: string, { cells, line, bytes }: Row, spec: LayoutSettings): number[] {
  const place = { file, line };
  if (!isUtf8(bytes) || bytes.includes(0)) throw new UserError(`the header ${notInEncoding(spec.encoding)}`, place);
  const [exact, loose] = [cells.map(exactName), cells.map(looseName)];
  const where = (names: string[], name: string): number[] => names.flatMap((one, at) => (one === name ? [at] : []));
  const fields = spec.columns.map(({ name, header = name }) => {
    const same = where(exact, exactName(header));
    const [field = -1, other] = same.length > 0 ? same : where(loose, looseName(header));
    if (other === undefined) return field;
    throw new UserError(`columns ${field + 1} and ${other + 1} are both called ${header}; rename one`, place);
  });
  // A transform may supply a column that the file lacks, so with a transform this is checked for each row instead.
  const missing = spec.columns.filter(({ optional }, at) => fields[at]! < 0 && !optional);
  const isUnread = spec.columns.length > 0 && fields.every((field) => field < 0);
  if (spec.transform !== undefined || (missing.length === 0 && !isUnread)) return fields;
  const names = (missing.length > 0 ? missing : spec.columns).map(({ name, header = name }) => header).join(', ');
  const advice = isUnread
    ? 'check separator: and encoding:, or set header: false if the file has none'
    : "give the file's name for it with header:, or set optional: true";
  throw new UserError(`the header has no ${names}; it has ${shownList(cells)}; ${advice}`, place);
}

function sampleRows(head: Buffer, syntax: Syntax, { offset }: Cursor): string[][] {
  const reader = new RecordReader(head, syntax, { whole: head.length < HEAD_BYTES, offset });
  const rows: string[][] = [];
  while (rows.length < SAMPLE_ROWS && reader.read()) if (!reader.isBlank) rows.push(reader.texts());
  return rows;
}

/**
 * Infers the decimal mark and the order of dates. A value in the sample that can be read only one way, such as `1,5` or
 * `31/01/2027`, decides how the ambiguous values of the file are read.
 */
function styleOf(
  sample: string[][],
  { syntax, fields }: Pick<Layout, 'syntax' | 'fields'>,
  spec: LayoutSettings,
): Style {
  const valuesOf = (types: string[]): string[] => {
    const wanted = fields.filter((_, at) => types.includes(spec.columns[at]!.type));
    const values = new Set<string>();
    for (const cells of sample) for (const field of wanted) values.add(cells[field]?.trim() ?? '');
    return [...values];
  };
  const marks = new Set(valuesOf(['FLOAT64', 'NUMERIC']).map(decimalMarkOf));
  const orders = new Set(valuesOf(['DATE', 'DATETIME', 'TIMESTAMP']).map(orderOf));
  orders.delete(undefined);
  const dates = { dateOrder: spec.dateOrder, seenOrder: [...orders][0] };
  if (spec.decimal) return { ...dates, decimal: spec.decimal };
  const decimal = marks.has(',') && !marks.has('.') ? ',' : '.';
  // Semicolons are what spreadsheets separate with where the comma is the decimal mark.
  return { ...dates, decimal, unsure: marks.has(',') || (syntax.separator === ';' && !marks.has('.')) };
}
