// Notices the rows of a long table that may be totals, so that only such a table is added up. It sees every row as the
// table is cut, so it makes no strings and reads only a row's first fields: up to the first name and the first amount
// that change from row to row. A total can't repeat those, and has a label, a gap or a sum there.
import { contentsOf, isBareLabel, isLabel, isVacant, numberIn, ofWhichIn, type Content } from '../values/cells.ts';
import { hasStem, IS_STEM, nextHash } from '../values/stems.ts';
import type { Notices } from './cuts.ts';
import type { Layout } from './layout.ts';
import { RecentAmounts } from './recent-amounts.ts';
import { closingQuote, RecordReader } from './record-reader.ts';
import { cellsOf } from './survey.ts';

const [SPACE, QUOTE, OPENING, MINUS, ZERO, EXPONENT, NO_BYTE] = [32, 34, 40, 45, 48, 101, -1];
/** The first byte of ▲, △, − and dashes. Signs such as € begin with it too, and then have the second. */
const [WIDE_SIGN, CURRENCY] = [0xe2, 0x82];
const GAP_BYTES = 6;

const isDigit = (byte: number): boolean => byte >= ZERO && byte <= ZERO + 9;
/** As a space or a dash does. */
const mayBeginGap = (byte: number): boolean => byte <= MINUS || byte === WIDE_SIGN;

/** What each mark counts for. A row whose marks come to `SURE` is noticed whatever its numbers are. */
const [NO_MARK, GAP, WORDS, SURE] = [0, 2, 3, 4];
/** With fewer units than this, an amount often equals the sum of some rows next to it. */
const TELLING = 100;
/** A mark means nothing in a field that has it in more than this share of the rows. */
const RARE = 0.01;
/** A number is large if it is this many times the greatest of its column. */
const LARGE = 2;
/** So many of the sample's greatest numbers are passed over, since they may be totals of rows beyond it. */
const OUTLIERS = 2;
/** An amount of this many times the average is noticed, whatever the rows around it add up to. */
const HUGE = 1000;

/** Undefined for a table with no numbers, which has no totals. `sample` has its first rows. */
export function lookoutFor(sample: string[][], layout: Layout): Notices | undefined {
  const contents = contentsOf(sample, layout.headers.length);
  if (!contents.includes('number')) return undefined;
  const lookout = new Lookout(sample, contents, layout);
  return (bytes, start, end) => lookout.notices(bytes, start, end);
}

function markOfText(text: string, mayBeIndented: boolean): number {
  const cell = text.trim();
  if (isBareLabel(cell) || ofWhichIn(cell) || (mayBeIndented && /^(?:\s\s|[\t\u3000])/.test(text))) return SURE;
  return isLabel(cell) ? WORDS : NO_MARK;
}

/** The sizes of a column's numbers, rising, without the outliers. None if most are one from the last, as ids are. */
function sizesOf(sample: string[][], field: number, { style }: Layout): Float64Array {
  const sizes = new Float64Array(sample.length);
  let [count, steps] = [0, 0];
  for (const cells of sample) {
    const size = Math.abs(numberIn(cells[field] ?? '', style.decimal));
    if (Number.isNaN(size)) continue;
    if (Math.abs(size - sizes[count - 1]!) === 1) steps++;
    sizes[count++] = size;
  }
  return sizes
    .subarray(0, steps * 2 > count ? 0 : count)
    .sort()
    .subarray(0, -OUTLIERS);
}

class Lookout {
  readonly #sample: string[][];
  readonly #contents: Content[];
  readonly #layout: Layout;
  readonly #separator: number;
  readonly #quote: number;
  readonly #decimal: number;
  /** For each field that is read, whether it holds text. The others have digits. */
  readonly #isText: Uint8Array;
  /** For a field of dates that are all as long, that length, so that it need not be scanned. Otherwise 0. */
  readonly #widths: Int32Array;
  readonly #amountField: number;
  /** The size of the greatest amount so far, and by field that of the sample's greatest number. */
  #greatest = 0;
  #greatestOfSample: number[] | undefined;
  readonly #huge: number;
  readonly #recent = new RecentAmounts();
  /** By field, how many of the rows had a gap, and how many had a total's words. */
  readonly #gaps: Int32Array;
  readonly #words: Int32Array;
  #rows: number;
  /** Of the row at hand: its marks, its amount, and what the amount's last digit is worth. */
  #marks = NO_MARK;
  #amount = NaN;
  #unit = NaN;

  constructor(sample: string[][], contents: Content[], layout: Layout) {
    const { syntax, style } = layout;
    this.#layout = layout;
    this.#separator = syntax.separator!.charCodeAt(0);
    this.#quote = syntax.quotes ? QUOTE : NO_BYTE;
    this.#decimal = style.decimal.charCodeAt(0);
    this.#rows = sample.length;
    this.#sample = sample;
    this.#contents = contents;
    const rowsWith = (field: number, test: (text: string, at: number) => boolean): number =>
      sample.reduce((count, cells, at) => count + Number(test(cells[field] ?? '', at)), 0);
    const changes = (field: number): boolean =>
      rowsWith(field, (text, at) => text !== sample[at - 1]?.[field]) * 2 > sample.length;
    const fields = [...contents.keys()];
    const [numbers, names] = [true, false].map((is) => fields.filter((field) => (contents[field] === 'number') === is));
    // A first column of numbers is most often an id.
    this.#amountField =
      numbers!.find((field) => field > 0 && changes(field) && sizesOf(sample, field, layout).length > 0) ??
      numbers!.at(-1)!;
    const read = fields.slice(0, Math.max(this.#amountField, names!.find(changes) ?? names!.at(-1) ?? 0) + 1);
    this.#isText = Uint8Array.from(read, (field) => Number(contents[field] === 'text'));
    this.#widths = Int32Array.from(read, (field) => {
      const first = sample[0]![field] ?? '';
      const isEven = contents[field] === 'date' && rowsWith(field, ({ length }) => length !== first.length) === 0;
      return isEven ? Buffer.byteLength(first) : 0;
    });
    this.#gaps = Int32Array.from(read, (field) => rowsWith(field, isVacant));
    this.#words = Int32Array.from(read, (field) => (this.#isText[field] ? rowsWith(field, isLabel) : 0));
    const sizes = sizesOf(sample, this.#amountField, layout);
    this.#greatest = sizes.at(-1) ?? Infinity;
    this.#huge = (HUGE * sizes.reduce((sum, size) => sum + size, 0)) / sizes.length;
  }

  notices(bytes: Buffer, start: number, end: number): boolean {
    const isText = this.#isText;
    const separator = this.#separator;
    const amountField = this.#amountField;
    const widths = this.#widths;
    const quote = this.#quote;
    this.#rows++;
    this.#marks = NO_MARK;
    for (let field = 0, at = start; field < isText.length; field++, at++) {
      const from = at;
      // Most fields are plain words, digits or a date, and are passed in one scan.
      const closer = bytes[at] === quote ? bytes[at++]! : separator;
      const opening = at;
      let byte = bytes[at]!;
      let isPlain = isDigit(byte);
      if (isText[field] === 1) {
        let stems = 0;
        isPlain = !mayBeginGap(byte);
        for (let hash = 0; at < end && byte !== closer; byte = bytes[++at]!)
          stems |= IS_STEM[(hash = nextHash(hash, byte))]!;
        isPlain &&= stems === 0 && at > opening;
      } else if (widths[field] !== 0) {
        at += widths[field]!;
        isPlain &&= at < end && isDigit(bytes[at - 1]!);
      } else {
        let digits = 0;
        let scale = 1;
        const sign = byte === MINUS ? -1 : 1;
        if (sign < 0) isPlain = isDigit((byte = bytes[++at]!));
        for (; isDigit(byte); byte = bytes[++at]!) digits = digits * 10 + (byte - ZERO);
        if (byte === this.#decimal && byte !== closer)
          for (byte = bytes[++at]!; isDigit(byte); byte = bytes[++at]!, scale *= 10)
            digits = digits * 10 + (byte - ZERO);
        if (field === amountField) this.#amount = digits * (this.#unit = 1 / scale) * sign;
      }
      if (closer === quote) isPlain &&= bytes[at++] === quote;
      if (!isPlain || (at !== end && bytes[at] !== separator)) at = this.#readField(field, bytes, from, end);
    }
    return this.#judge() || (this.#marks !== NO_MARK && this.#hasLarge(bytes.subarray(start, end)));
  }

  /** Reads a field that is not plain, and returns where it ends. */
  #readField(field: number, bytes: Buffer, from: number, end: number): number {
    const separator = this.#separator;
    let at = from;
    while (at < end && bytes[at] === SPACE && separator !== SPACE) at++;
    const isIndented = at - from > 1;
    const isQuoted = at < end && bytes[at] === this.#quote;
    const first = isQuoted ? at + 1 : at;
    if (isQuoted) at = closingQuote(bytes, first, end);
    const closing = at;
    while (at < end && bytes[at] !== separator) at++;
    const to = isQuoted ? closing : at;
    if (field === this.#amountField) this.#readAmount(bytes, first, to);
    const endsInDigit = this.#isText[field] === 0 && to > first && isDigit(bytes[to - 1]!);
    if (!endsInDigit) this.#marks += this.#markOf(field, bytes, first, to, isIndented);
    return at;
  }

  /** Reads the digits, the decimal mark, the sign and an exponent, and passes over all else. */
  #readAmount(bytes: Buffer, from: number, to: number): void {
    let digits = 0;
    let scale = 0;
    let sign = 1;
    for (let at = from; at < to; at++) {
      const byte = bytes[at]!;
      if (isDigit(byte)) {
        digits = digits * 10 + byte - ZERO;
        scale *= 10;
      } else if (byte === this.#decimal) scale = 1;
      else if (byte === MINUS || byte === OPENING || (byte === WIDE_SIGN && bytes[at + 1] !== CURRENCY)) sign = -1;
      else if (digits > 0 && (byte | 32) === EXPONENT) {
        scale = (scale || 1) / 10 ** (Number(bytes.toString('latin1', at + 1, to)) || 0);
        break;
      }
    }
    this.#unit = 1 / (scale || 1);
    this.#amount = sign * digits * this.#unit;
  }

  #markOf(field: number, bytes: Buffer, from: number, to: number, isIndented: boolean): number {
    const rare = this.#rows * RARE;
    const isText = this.#isText[field] === 1;
    const mayHaveWords = to > from && (isIndented || bytes[from]! <= SPACE || hasStem(bytes, from, to));
    if (mayHaveWords && this.#words[field]! <= rare) {
      const words = isIndented && isText ? SURE : markOfText(bytes.toString('utf8', from, to), isText);
      if (words !== NO_MARK) {
        this.#words[field]!++;
        return words;
      }
    }
    if (this.#gaps[field]! > rare) return NO_MARK;
    // A text of a dash or two is a gap, and so is a field of numbers or dates with no digit.
    if (isText && to > from && (to - from > GAP_BYTES || !mayBeginGap(bytes[from]!))) return NO_MARK;
    for (let at = from; !isText && at < to; at++) if (isDigit(bytes[at]!)) return NO_MARK;
    if (isText && !isVacant(bytes.toString('utf8', from, to).trim())) return NO_MARK;
    this.#gaps[field]!++;
    return GAP;
  }

  #judge(): boolean {
    const amount = this.#amount;
    const marks = this.#marks;
    const recent = this.#recent;
    const size = Math.abs(amount);
    const isLarge = size > LARGE * this.#greatest;
    if (marks === NO_MARK && !isLarge) {
      if (size > this.#greatest) this.#greatest = size;
      return recent.add(amount);
    }
    const unit = this.#unit;
    const isTelling = isLarge || marks === WORDS || size >= TELLING * unit;
    const isSum = isTelling ? recent.endsIn(amount, unit) : recent.isRun(amount, unit);
    const endsRun = recent.startRun(amount, unit, isTelling);
    return isSum || endsRun || marks >= SURE || (isLarge && size >= this.#huge);
  }

  /** Few rows have a mark, so there is time to read all their fields. */
  #hasLarge(record: Buffer): boolean {
    const { syntax, style } = this.#layout;
    const reader = new RecordReader(record, syntax, { whole: true });
    const cells = reader.read() ? cellsOf(reader.texts()) : [];
    this.#greatestOfSample ??= this.#contents.map(
      (content, field) =>
        (content === 'number' && field > 0 ? sizesOf(this.#sample, field, this.#layout).at(-1) : undefined) ?? Infinity,
    );
    return this.#greatestOfSample.some(
      (most, field) => Math.abs(numberIn(cells[field] ?? '', style.decimal)) > LARGE * most,
    );
  }
}
