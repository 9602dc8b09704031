import type { ColumnType, IngestSpec } from '../../../compiler/ingest/spec.ts';
import { INTEGER_DIGITS } from '../values/plain.ts';
import type { DelimitedRows } from './delimited-rows.ts';
import type { Layout } from './layout.ts';
import { NO_SUFFIX, PlainFields } from './plain-fields.ts';
import { closingQuote, type RecordReader } from './record-reader.ts';
import type { StagedCsv } from './staged-csv.ts';

const [SPACE, QUOTE, COMMA, MINUS, POINT, ZERO, EQUALS] = [32, 34, 44, 45, 46, 48, 61];
const NO_BYTE = -1;

/** How a field is scanned. One that is `OTHER` is checked afterwards. */
const [UNDECLARED, TEXT, OTHER, INTEGER, NUMERIC, FLOAT] = [0, 1, 2, 3, 4, 5];
const SCANS: Partial<Record<ColumnType, number>> = { STRING: TEXT, INT64: INTEGER, NUMERIC, FLOAT64: FLOAT };

/** A row that the fast path gives up on is read twice. So it is turned off once misses outnumber hits by this many. */
const MAX_LEAD_OF_MISSES = 50;

/**
 * A fast path for rows of one line. It finds, checks and copies their fields in one pass, where the full readers take
 * three. It takes a row only if they would stage the same bytes.
 */
export class PlainRows {
  readonly #reader: RecordReader;
  readonly #source: DelimitedRows;
  readonly #plain: PlainFields;
  /** By field, the column that it goes to, and how it is scanned. */
  readonly #columns: Int32Array;
  readonly #scans: Uint8Array;
  /** By byte, whether it ends a field or would need quotes when staged. */
  readonly #stops = new Uint8Array(256).fill(1, 0, SPACE);
  readonly #separator: number;
  readonly #quote: number;
  readonly #mark: number;
  readonly #hasNulls: boolean;
  readonly #firstHeader: Buffer;
  #leadOfMisses = 0;

  /** Undefined unless the file has every column, in the order of the declaration. */
  static for(reader: RecordReader, source: DelimitedRows, layout: Layout, spec: IngestSpec): PlainRows | undefined {
    const { syntax, fields } = layout;
    const isInOrder = fields.every((field, at) => field > (fields[at - 1] ?? -1));
    const isFlat = spec.columns.every(({ nested }) => !nested);
    const splitsNumbers = /[-\d]/.test(syntax.separator!);
    return !syntax.padded && !splitsNumbers && isInOrder && isFlat
      ? new PlainRows(reader, source, layout, spec)
      : undefined;
  }

  private constructor(reader: RecordReader, source: DelimitedRows, layout: Layout, spec: IngestSpec) {
    const { headers, fields, syntax, style } = layout;
    this.#reader = reader;
    this.#source = source;
    this.#plain = new PlainFields(reader.bytes, style, spec);
    this.#columns = new Int32Array(headers.length);
    this.#scans = new Uint8Array(headers.length).fill(UNDECLARED);
    for (const [column, field] of fields.entries()) {
      this.#columns[field] = column;
      this.#scans[field] = SCANS[spec.columns[column]!.type] ?? OTHER;
    }
    this.#separator = syntax.separator!.charCodeAt(0);
    for (const byte of [this.#separator, QUOTE, COMMA]) this.#stops[byte] = 1;
    this.#quote = syntax.quotes ? QUOTE : NO_BYTE;
    this.#mark = style.decimal === syntax.separator ? NO_BYTE : style.decimal.charCodeAt(0);
    this.#hasNulls = spec.nulls.length > 0;
    this.#firstHeader = Buffer.from(headers[0]!);
  }

  /** Writes the fields of the reader's next record and moves past it, or else changes nothing and returns false. */
  stage(out: StagedCsv): boolean {
    const reader = this.#reader;
    if (this.#leadOfMisses > MAX_LEAD_OF_MISSES) return false;
    const end = reader.lineEnd();
    // The scans have no bounds checks and rely on stopping at a line break, so a last line without one is left out.
    if (end >= reader.bytes.length) return false;
    const mark = out.length;
    const isStaged = !this.#mayRepeatHeader(reader.next) && this.#stageLine(reader.next, end, out);
    if (isStaged) reader.passLine();
    else out.length = mark;
    this.#leadOfMisses += isStaged ? -1 : 1;
    return isStaged;
  }

  #mayRepeatHeader(from: number): boolean {
    const { bytes } = this.#reader;
    const header = this.#firstHeader;
    const start = bytes[from] === this.#quote ? from + 1 : from;
    for (let at = 0; at < header.length; at++) if (bytes[start + at] !== header[at]) return false;
    return header.length > 0 || this.#stops[bytes[start]!] === 1;
  }

  /** Kept in one function, because a call for each field would cost more than scanning its bytes. */
  #stageLine(from: number, end: number, out: StagedCsv): boolean {
    const { bytes } = this.#reader;
    const scans = this.#scans;
    const stops = this.#stops;
    const plain = this.#plain;
    const separator = this.#separator;
    const starts = out.starts;
    let staged = out.room(end - from + 1);
    let to = out.length;
    let at = from;
    let isBlank = true;
    for (let field = 0; field < scans.length; field++, at++) {
      if (at > end) return false;
      const scan = scans[field]!;
      const column = this.#columns[field]!;
      const fieldStart = at;
      const stagedStart = to;
      let byte = bytes[at]!;
      const isQuoted = byte === this.#quote;
      if (isQuoted) byte = bytes[++at]!;
      const start = at;
      let isPlain: boolean;
      if (scan >= INTEGER) {
        if (byte === MINUS) {
          staged[to++] = byte;
          byte = bytes[++at]!;
        }
        const first = at;
        for (; (byte - ZERO) >>> 0 <= 9; byte = bytes[++at]!) staged[to++] = byte;
        isPlain = at > first && at - first <= INTEGER_DIGITS;
        if (byte === this.#mark && scan !== INTEGER) {
          const point = at;
          staged[to++] = POINT;
          for (byte = bytes[++at]!; (byte - ZERO) >>> 0 <= 9; byte = bytes[++at]!) staged[to++] = byte;
          isPlain &&= plain.takesDecimals(at - point - 1, scan === FLOAT);
        }
      } else {
        isPlain = byte !== SPACE && byte !== EQUALS;
        for (; stops[byte] === 0; byte = bytes[++at]!) staged[to++] = byte;
        isPlain &&= at > start && bytes[at - 1] !== SPACE;
      }
      const stop = at;
      if (isQuoted && byte === QUOTE) byte = bytes[++at]!;
      else if (isQuoted) isPlain = false;
      if (scan !== UNDECLARED) starts[column] = stagedStart;

      const isWhole = byte === separator || at === end;
      const isEmpty = isWhole && at === fieldStart;
      isPlain &&= isWhole && !(this.#hasNulls && plain.mayBeNull(start, stop));
      if (scan === UNDECLARED && (isPlain || isEmpty)) {
        to = stagedStart;
        continue;
      }
      const suffix = !isPlain ? undefined : scan === OTHER ? plain.suffixOf(column, start, stop) : NO_SUFFIX;
      if (suffix === NO_SUFFIX || isEmpty) staged[to++] = COMMA;
      else {
        out.length = suffix ? to : stagedStart;
        if (suffix) out.copy(suffix, 0, suffix.length);
        else if ((at = this.#stageField(field, fieldStart, end, out)) < 0) return false;
        staged = out.room(end - at + 1);
        to = out.length;
      }
      if (at - fieldStart > (isQuoted ? 2 : 0)) isBlank = false;
    }
    out.length = to;
    return at > end && !isBlank;
  }

  /** Stages a field that could not be copied as it was scanned. Returns where it ends, or -1 to give up on the row. */
  #stageField(field: number, from: number, lineEnd: number, out: StagedCsv): number {
    const { bytes } = this.#reader;
    const separator = this.#separator;
    const isQuoted = bytes[from] === this.#quote;
    const start = isQuoted ? from + 1 : from;
    // Spaces may stand before a quote, or be all that a row has.
    if (bytes[start]! <= SPACE) return -1;
    let stop = start;
    if (isQuoted) stop = closingQuote(bytes, start, lineEnd);
    else while (stop < lineEnd && bytes[stop] !== separator) stop++;
    const end = isQuoted ? stop + 1 : stop;
    if (end > lineEnd || (end < lineEnd && bytes[end] !== separator)) return -1;
    if (this.#scans[field] === UNDECLARED) return end;
    return this.#source.stageAt(this.#columns[field]!, start, stop, isQuoted, out) ? end : -1;
  }
}
