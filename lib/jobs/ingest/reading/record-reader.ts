const [TAB, LF, CR, SPACE, QUOTE] = [9, 10, 13, 32, 34];
const NO_BYTE = -1;
const NEARBY_BYTES = 16;

/** How a file separates and quotes its fields. JSON Lines does neither, so each line is one field. */
export interface Syntax {
  separator?: string;
  quotes: boolean;
  /** Spaces around an unquoted field are not part of it. */
  padded?: boolean;
  /** Each record is one line, as a sheet's row is, whatever line breaks its cells hold. */
  isSheet?: true;
}

/**
 * Finds records and fields in UTF-8 without making strings of them. The split and the chunks both use it, so they
 * cannot disagree on where a record ends. udsv and Papa Parse take three times as long, give no byte offsets, cannot
 * tell `""` from an empty field, and misread mixed line ends.
 */
export class RecordReader {
  readonly bytes: Buffer;
  /** The record is bytes [start, end), and the one after it begins at `next`. */
  start = 0;
  end = 0;
  next: number;
  /** The line on which the record begins, and the line on which the next one does. */
  line = 0;
  nextLine: number;
  count = 0;
  /** Each field's bytes, inside its quotes if it has any. */
  readonly starts: number[] = [];
  readonly ends: number[] = [];
  readonly quoted: boolean[] = [];
  /** `unclosed`: the bytes end inside quotes. `stray`: text follows a closing quote. */
  flaw: 'unclosed' | 'stray' | undefined;
  /** The record holds nothing but separators and white space. */
  isBlank = false;

  readonly #separator: number;
  readonly #quote: number;
  readonly #isPadded: boolean;
  readonly #isWhole: boolean;
  readonly #isSheet: boolean;
  /** How many line breaks lie inside the record's quotes. */
  #breaks = 0;
  #nextQuote = -1;
  #nextCr = -1;
  #nextLf = -1;

  /** Unless the bytes are `whole`, a record that more bytes could continue is left unread. */
  constructor(bytes: Buffer, syntax: Syntax, from: { whole: boolean; offset?: number; line?: number }) {
    this.bytes = bytes;
    this.next = from.offset ?? 0;
    this.nextLine = from.line ?? 1;
    this.#separator = syntax.separator?.charCodeAt(0) ?? NO_BYTE;
    this.#quote = syntax.quotes ? QUOTE : NO_BYTE;
    this.#isPadded = syntax.padded ?? false;
    this.#isWhole = from.whole;
    this.#isSheet = syntax.isSheet ?? false;
  }

  /** Moves to the next record. False when there is none. */
  read(): boolean {
    const { bytes, starts, ends, quoted } = this;
    const separator = this.#separator;
    const length = bytes.length;
    let at = this.next;
    if (at >= length) return false;
    this.flaw = undefined;
    this.#breaks = 0;
    let count = 0;
    for (let byte = separator; byte === separator && at <= length; count++) {
      const isQuoted = at < length && bytes[at]! <= QUOTE && this.#opensQuote(at);
      quoted[count] = isQuoted;
      if (isQuoted) at = this.#readQuoted(count, at);
      const from = at;
      if (separator === NO_BYTE && !isQuoted) at = this.lineEnd();
      for (byte = LF; at < length; at++) {
        byte = bytes[at]!;
        if (byte === separator || (byte <= CR && (byte === LF || byte === CR))) break;
      }
      if (!isQuoted) {
        starts[count] = from;
        ends[count] = at;
      } else if (at > from) this.flaw ??= 'stray';
      at++;
    }
    at--;
    if (!this.#isWhole && (at === length || (at === length - 1 && bytes[at] === CR))) return false;
    this.line = this.nextLine;
    this.count = count;
    if (this.#isPadded) this.#trim();
    this.isBlank = this.flaw === undefined && this.#isEmptyFrom(0);
    this.#finish(at, this.#isSheet ? 0 : this.#breaks);
    return true;
  }

  /** As `read`, but much quicker, and the fields may be left unset. */
  skip(): boolean {
    const { bytes, next } = this;
    if (next >= bytes.length) return false;
    if (this.#nextQuote < next) this.#nextQuote = this.#quote === NO_BYTE ? bytes.length : this.#find(QUOTE);
    const end = this.lineEnd();
    const first = bytes[bytes[next] === this.#quote ? next + 1 : next]!;
    const mayBeBlank = first <= SPACE || first === this.#separator || first === QUOTE;
    if (end >= bytes.length - 1 || mayBeBlank || (this.#nextQuote < end && !this.#closesQuotes(end)))
      return this.read();
    this.passLine();
    return true;
  }

  /** Moves past a record that is known to be one sound line, and leaves its fields unset. */
  passLine(): void {
    this.flaw = undefined;
    this.isBlank = false;
    this.line = this.nextLine;
    this.#finish(this.lineEnd(), 0);
  }

  text(field: number): string {
    return this.textAt(this.starts[field]!, this.ends[field]!, this.quoted[field]!);
  }

  textAt(start: number, end: number, isQuoted: boolean): string {
    const text = this.bytes.toString('utf8', start, end);
    return isQuoted ? text.replaceAll('""', '"') : text;
  }

  texts(): string[] {
    const { start, starts, ends } = this;
    const record = this.bytes.toString('utf8', start, this.end);
    // Where each byte is a character, a slice costs a fraction of decoding the field.
    const canSlice = record.length === this.end - start && !record.includes('""');
    const texts: string[] = [];
    for (let field = 0; field < this.count; field++) {
      texts.push(canSlice ? record.slice(starts[field]! - start, ends[field]! - start) : this.text(field));
    }
    return texts;
  }

  /** Whether it has text beyond its first `width` fields. */
  overflows(width: number): boolean {
    return !this.#isEmptyFrom(width);
  }

  /** Whether each quote up to `end` opens a field or closes one, so that the record ends there. */
  #closesQuotes(end: number): boolean {
    const { bytes, next } = this;
    let at = this.#nextQuote;
    for (; at < end; at = this.#findQuote(at + 1)) {
      if (at > next && bytes[at - 1] !== this.#separator) return false;
      do at++;
      while (at < end && bytes[at] !== QUOTE);
      if (at === end || (at + 1 < end && bytes[at + 1] !== this.#separator)) return false;
    }
    this.#nextQuote = at;
    return true;
  }

  /** Look at the nearby bytes first, since a native search is only quicker over a longer distance. */
  #findQuote(from: number): number {
    const near = Math.min(from + NEARBY_BYTES, this.bytes.length);
    for (let at = from; at < near; at++) if (this.bytes[at] === QUOTE) return at;
    return this.#find(QUOTE, near);
  }

  #pastSpaces(from: number): number {
    let at = from;
    while (at < this.bytes.length && this.bytes[at] === SPACE && this.#separator !== SPACE) at++;
    return at;
  }

  /** Some exports put a tab after a value, so that a spreadsheet keeps it as text. */
  #pastPadding(from: number): number {
    let at = this.#pastSpaces(from);
    while (at < this.bytes.length && this.bytes[at] === TAB && this.#separator !== TAB) at = this.#pastSpaces(at + 1);
    return at;
  }

  #opensQuote(from: number): boolean {
    const at = this.#pastSpaces(from);
    return at < this.bytes.length && this.bytes[at] === this.#quote;
  }

  /** Returns where the field should end. */
  #readQuoted(field: number, from: number): number {
    const { bytes } = this;
    const { length } = bytes;
    let at = this.#pastSpaces(from) + 1;
    this.starts[field] = at;
    for (; at < length; at++) {
      const byte = bytes[at]!;
      if (byte > QUOTE) continue;
      const following = at + 1 < length ? bytes[at + 1] : NO_BYTE;
      if (byte === QUOTE && following !== QUOTE) break;
      if (byte === QUOTE) at++;
      else if (byte === LF || (byte === CR && following !== LF)) this.#breaks++;
    }
    this.ends[field] = at;
    if (at < length) return this.#pastPadding(at + 1);
    this.flaw = 'unclosed';
    return length;
  }

  #trim(): void {
    const { bytes, starts, ends } = this;
    for (let field = 0; field < this.count; field++) {
      if (this.quoted[field]) continue;
      while (starts[field]! < ends[field]! && bytes[starts[field]!] === SPACE) starts[field]!++;
      while (starts[field]! < ends[field]! && bytes[ends[field]! - 1] === SPACE) ends[field]!--;
    }
  }

  #isEmptyFrom(first: number): boolean {
    for (let field = first; field < this.count; field++) {
      for (let at = this.starts[field]!; at < this.ends[field]!; at++) {
        if (this.bytes[at]! > SPACE || this.bytes[at] === 0) return false;
      }
    }
    return true;
  }

  /** Where the line ends on which the next record begins. */
  lineEnd(): number {
    if (this.#nextLf < this.next) this.#nextLf = this.#find(LF);
    if (this.#nextCr < this.next) this.#nextCr = this.#find(CR);
    return Math.min(this.#nextLf, this.#nextCr);
  }

  #find(byte: number, from = this.next): number {
    const at = this.bytes.indexOf(byte, from);
    return at < 0 ? this.bytes.length : at;
  }

  #finish(end: number, breaks: number): void {
    this.start = this.next;
    this.end = end;
    this.next = Math.min(this.bytes.length, end + (this.bytes[end] === CR && this.bytes[end + 1] === LF ? 2 : 1));
    this.nextLine = this.line + breaks + 1;
  }
}

/** The offset of the closing quote, or `end` if the line has none. */
export function closingQuote(bytes: Buffer, from: number, end: number): number {
  for (let at = from; at < end; at++) if (bytes[at] === QUOTE && bytes[++at] !== QUOTE) return at - 1;
  return end;
}

/** Reads back the CSV that `StagedCsv` wrote. */
export const stagedReader = (staged: Buffer): RecordReader =>
  new RecordReader(staged, { separator: ',', quotes: true }, { whole: true });
