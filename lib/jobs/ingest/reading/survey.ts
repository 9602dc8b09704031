import type { IngestSpec } from '../../../compiler/ingest/spec.ts';
import { contentsOf, PROFILE_ROWS } from '../values/cells.ts';
import { unguarded } from '../values/read.ts';
import type { PlacedRecord } from './cuts.ts';
import { withPlaces } from './header.ts';
import type { Layout } from './layout.ts';
import { RecordReader } from './record-reader.ts';
import { ReportRows, type Finding, type TableRow } from './report-rows.ts';
import { rowMatcher, settingFor, type SkipSetting } from './skip-rows.ts';

/** A setting that is suggested is tried on this many rows, to see that it leaves out no data. */
const KEPT_ROWS = 2000;

/** What `keep_rows` calls each kind. */
export const KEPT_AS = { total: 'totals', part: 'totals', units: 'notes', note: 'notes' } as const;

type Settings = Pick<IngestSpec, 'columns' | 'skipRows' | 'keepRows' | 'nulls'>;

export const cellsOf = (texts: string[]): string[] => texts.map((text) => unguarded(text).trim());

const SPACE = 32;
const INDENT_WIDTHS = new Map(Object.entries({ ' ': 1, '\u00a0': 1, '\u3000': 2, '\t': 4 }));

/** By field, how far its text stands from the left. Spaces before an opening quote count, as a sheet's indents are there. */
function indentsOf({ bytes, starts, quoted }: RecordReader, texts: string[]): number[] | undefined {
  let indents: number[] | undefined;
  for (let field = 0; field < texts.length; field++) {
    const text = texts[field]!;
    let width = 0;
    if (quoted[field]) while (bytes[starts[field]! - 2 - width] === SPACE) width++;
    const first = text === '' ? SPACE : text.charCodeAt(0);
    if (first <= SPACE || first > 127)
      for (let at = 0, more; at < text.length && (more = INDENT_WIDTHS.get(text[at]!)); at++) width += more;
    if (width > 0) (indents ??= [])[field] = width;
  }
  return indents;
}

/** Feeds a table's records, in order, to `ReportRows`, leaving out those that `skip_rows` names. */
export class Survey {
  /** Set by `finish`, without the kinds that `keep_rows` names. */
  found: Finding[] = [];
  readonly #layout: Layout;
  readonly #spec: Settings;
  readonly #isSkipped: (row: TableRow) => boolean;
  #rules: ReportRows | undefined;
  /** Rows wait until it is known what the columns hold, and that they are not among the last. */
  readonly #waiting: TableRow[] = [];
  readonly #kept: TableRow[] = [];
  #row: number;
  #nextLine: number | undefined;
  #isWhole = false;

  constructor(layout: Layout, spec: Settings) {
    this.#layout = layout;
    this.#spec = spec;
    this.#row = layout.body.row;
    const { skipRows } = spec;
    const matches = skipRows && rowMatcher(skipRows, layout.skipFields ?? []);
    this.#isSkipped = ({ row, cells }) =>
      matches !== undefined && (row < layout.body.row + skipRows!.first || matches((field) => cells[field] ?? ''));
  }

  /** About how many rows have been found so far. */
  get count(): number {
    return this.#rules?.count ?? 0;
  }

  /** The first rows that it has read, without those that are left out. */
  get sample(): string[][] {
    return this.#kept.map(({ cells }) => cells);
  }

  read(reader: RecordReader, mostRows = Infinity): void {
    const end = this.#row + mostRows;
    const waits = PROFILE_ROWS + (this.#spec.skipRows?.last ?? 0);
    while (this.#row < end && reader.read()) {
      if (reader.isBlank) continue;
      const isApart = reader.line > (this.#nextLine ?? reader.line);
      this.#nextLine = reader.nextLine;
      const [texts, { line }] = [reader.texts(), reader];
      this.#waiting.push({ cells: cellsOf(texts), row: this.#row++, line, isApart, indents: indentsOf(reader, texts) });
      if (this.#waiting.length >= waits + PROFILE_ROWS) this.#pass(PROFILE_ROWS);
    }
  }

  /** `isWhole`: it has read the table's last row. */
  finish(isWhole: boolean): this {
    const { skipRows, keepRows = [] } = this.#spec;
    this.#isWhole = isWhole;
    this.#pass(Math.max(0, this.#waiting.length - (skipRows?.last ?? 0)));
    const isKept = ({ kind }: Finding): boolean => keepRows.includes(KEPT_AS[kind]);
    this.found = this.#rules!.finish(isWhole).filter((finding) => !isKept(finding));
    return this;
  }

  firstStandsOut(): boolean {
    return this.#kept.length > 0 && this.#standsOut(this.#kept[0]!.cells);
  }

  /** Whether a record at the table's end is reason to survey all of it. */
  standsOut(record: Buffer): boolean {
    const cells = this.#cellsIn(record);
    return cells.length > 0 && this.#standsOut(cells);
  }

  /** For a table that is too long to add up: its first row, or else this one, if it is plainly a total. */
  presumedTotal(other?: PlacedRecord): Finding[] {
    const row = other
      ? { cells: this.#cellsIn(other.record), row: other.row, line: other.line, isApart: false }
      : this.#kept[0];
    if (!row || this.#isSkipped(row) || this.#spec.keepRows?.includes('totals')) return [];
    return this.#rules!.isPlainTotal(row.cells) ? [{ ...row, kind: 'total' }] : [];
  }

  /** Adds to `found` those that it lacks. */
  include(findings: Finding[]): this {
    for (const finding of findings) if (!this.found.some(({ row }) => row === finding.row)) this.found.push(finding);
    return this;
  }

  /** The `skip_rows` that also leaves out what was found. */
  setting(): SkipSetting {
    const { headers, fields, body } = this.#layout;
    const { columns, skipRows } = this.#spec;
    const rows = new Set(this.found.map(({ row }) => row));
    const table = {
      names: withPlaces(headers).map((header, field) => columns[fields.indexOf(field)]?.name ?? header),
      data: this.#kept.filter(({ row }) => !rows.has(row)).map(({ cells }) => cells),
      firstRow: body.row,
      lastRow: this.#isWhole ? this.#row - 1 : undefined,
    };
    return settingFor(this.found, table, skipRows);
  }

  #cellsIn(record: Buffer): string[] {
    const reader = new RecordReader(record, this.#layout.syntax, { whole: true });
    return reader.read() ? cellsOf(reader.texts()) : [];
  }

  #standsOut(cells: string[]): boolean {
    return new Set(this.#spec.keepRows).size < 2 && this.#rules!.standsOut(cells);
  }

  #pass(count: number): void {
    const rows = this.#waiting.splice(0, count);
    const { headers, style } = this.#layout;
    this.#rules ??= new ReportRows(
      contentsOf(
        rows.filter((row) => !this.#isSkipped(row)).map(({ cells }) => cells),
        headers.length,
      ),
      style.decimal,
      this.#spec.nulls,
    );
    for (const row of rows) {
      if (this.#isSkipped(row)) {
        this.#rules.skip(row);
        continue;
      }
      this.#rules.add(row);
      if (this.#kept.length < KEPT_ROWS) this.#kept.push(row);
    }
  }
}
