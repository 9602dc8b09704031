// Finds the rows of a report that are not data: totals, a row of units, and footnotes. It takes rows as lists of texts,
// so it serves any format. No single clue is enough, since a shop may be called Total and an amount may equal a sum by
// chance. The less a row looks like a total, the more digits of the sum it must match.
import {
  contentOf,
  isAverage,
  isBareLabel,
  isLabel,
  isNote,
  isUnit,
  isVacant,
  numberIn,
  wordOfLabel,
  type Content,
} from '../values/cells.ts';
import { overlapsIn } from './overlaps/overlaps.ts';

export interface TableRow {
  cells: string[];
  row: number;
  line: number;
  /** A blank row lies above it. */
  isApart: boolean;
  /** By field, for the cells that are indented. */
  indents?: number[];
}

export interface Finding extends TableRow {
  kind: 'total' | 'part' | 'units' | 'note';
}

/** A total is compared with this many runs of rows, and the file from its start. */
const MAX_RUNS = 64;
const MAX_OPENERS = 8;
const MAX_SHAPES = 100_000;
const MAX_NOTES = 1000;
/** How much of a table is searched at once for totals that have no label or empty cell. */
const BLOCK = { cells: 200_000, characters: 4_000_000 };
/** A spreadsheet adds exact values but shows rounded ones. A total may be out by that, up to this share of itself. */
const ROUNDING = { ofBareLabel: 0.03, ofOtherLabel: 1e-3 };

/** Running sums. The difference between two snapshots is the sum of the rows between them. */
interface Sums {
  rows: number;
  /** By field. */
  values: Float64Array;
  /** How many of the rows have a number other than 0, and how many have nothing. */
  terms: Int32Array;
  vacancies: Int32Array;
}

/** A row with the features that could mark it as a total. */
interface Measured extends TableRow {
  /** By field, and NaN where it has no number. */
  numbers: Float64Array;
  vacant: number[];
  isLabelled: boolean;
  isSkipped: boolean;
}

export class ReportRows {
  /** The findings so far. One that has a `shape` counts only if most rows of that shape turn out to be totals. */
  readonly #found: (Finding & { shape?: string })[] = [];
  /** How many marked rows have each shape. */
  readonly #shapes = new Map<string, number>();
  readonly #nulls: string[];
  readonly #contents: Content[];
  readonly #decimal: '.' | ',';
  readonly #numberFields: number[];
  readonly #sums: Sums;
  /** The points that a total could sum from: the top, and just after each total that no later total includes. */
  #starts: Sums[];
  /** Rows that may hold the total of those below them. */
  #openers: { row: Measured; from: Sums; isFirst: boolean }[] = [];
  /** The latest row. It is judged when the next shows whether it is the last. */
  #held: Measured | undefined;
  /** Rows with only one filled cell that no data has followed yet. They may be footnotes. */
  #lone: TableRow[] = [];
  /** The rows of the present block, and what was found in the earlier ones. */
  #block = { rows: [] as Measured[], cells: 0, characters: 0, isFirst: true };
  readonly #overlaps: Finding[] = [];
  /** By field, the text that every row has had so far. */
  #common: (string | undefined)[] | undefined;
  #hasLoneData = false;
  #hasGaps = false;
  #isAtTop = true;

  constructor(contents: Content[], decimal: '.' | ',', nulls: string[]) {
    this.#nulls = nulls;
    this.#contents = contents;
    this.#decimal = decimal;
    this.#numberFields = contents.flatMap((content, field) => (content === 'number' ? field : []));
    const { length } = contents;
    this.#sums = {
      rows: 0,
      values: new Float64Array(length),
      terms: new Int32Array(length),
      vacancies: new Int32Array(length),
    };
    this.#starts = [this.#copy()];
  }

  get count(): number {
    return this.#found.length + this.#overlaps.length;
  }

  /** Cells come trimmed. */
  add(given: TableRow): void {
    if (this.#isAtTop && this.#isUnits(given.cells)) return void this.#found.push({ ...given, kind: 'units' });
    if (this.#isLone(given.cells)) {
      if (this.#lone.length < MAX_NOTES) this.#lone.push(given);
      return;
    }
    this.#hasLoneData ||= this.#lone.length > 0;
    this.#hasGaps ||= given.isApart && !this.#isAtTop;
    this.#isAtTop = false;
    this.#lone.length = 0;
    if (this.#held) this.#judge(this.#held, false);
    this.#held = this.#measure(given, false);
    this.#addToBlock(this.#held);
  }

  /** A row that the settings leave out. If it is a subtotal, the next one starts from here. */
  skip(given: TableRow): void {
    if (this.#held) this.#judge(this.#held, false);
    this.#addToBlock(this.#measure(given, true));
    this.#held = undefined;
    this.#closeOpeners(false);
    this.#startRun(this.#starts.length);
  }

  /** `isWhole`: the last row that it was given is the table's last. */
  finish(isWhole: boolean): Finding[] {
    const last = this.#held;
    if (last) this.#judge(last, isWhole);
    if (isWhole) this.#closeOpeners(true);
    // Among thousands of rows with an empty cell, some equal a sum by chance. So keep a shape only if most of its rows
    // are totals.
    const alike = new Map<string | undefined, number>();
    for (const { shape } of this.#found) alike.set(shape, (alike.get(shape) ?? 0) + 1);
    const found = this.#found.filter(({ shape }) => !shape || alike.get(shape)! * 2 > this.#shapes.get(shape)!);
    this.#searchBlock(found, isWhole);
    const sums = [...new Map([...this.#overlaps, ...found].map((finding) => [finding.row, finding])).values()];
    const notes = isWhole && last ? this.#notes(found.some(({ row }) => row === last.row)) : [];
    return [...sums, ...notes].sort((a, b) => a.row - b.row);
  }

  #addToBlock(row: Measured): void {
    if (this.#block.cells > BLOCK.cells || this.#block.characters > BLOCK.characters)
      this.#searchBlock(this.#found, false);
    const block = this.#block;
    block.rows.push(row);
    block.cells += this.#contents.length;
    for (const cell of row.cells) block.characters += cell.length;
  }

  #searchBlock(found: Finding[], isEnd: boolean): void {
    const { rows, isFirst } = this.#block;
    const known = new Set(found.map(({ row }) => row));
    const isKnown = ({ row, isSkipped }: Measured): boolean => isSkipped || known.has(row);
    const { totals, parts } = overlapsIn(rows, this.#contents, isKnown, [isFirst, isEnd]);
    for (const total of totals) this.#overlaps.push(findingOf(total, 'total'));
    for (const part of parts) this.#overlaps.push(findingOf(part, 'part'));
    this.#block = { rows: [], cells: 0, characters: 0, isFirst: false };
  }

  /** Whether a row at one end of a long table is unlike those that it was given, as a total or a note would be. */
  standsOut(cells: string[]): boolean {
    const { rows, vacancies } = this.#sums;
    if (cells.some((cell) => isLabel(cell)) || this.#isLone(cells)) return true;
    if (vacancies.some((count, field) => count <= rows / 100 && isVacant(cells[field] ?? ''))) return true;
    const { summed, large } = this.#weigh(cells);
    return large >= Math.max(summed > 1 ? 2 : 1, summed / 3);
  }

  /**
   * Whether a row at one end of a table is a total though its sum can't be checked: it outweighs all the rows so far, and
   * has a total's label or no name. An id may outweigh them too, so with no label it takes two numbers, if one may be an id.
   */
  isPlainTotal(cells: string[]): boolean {
    const { vacancies, rows } = this.#sums;
    const { summed, large } = this.#weigh(cells);
    if (cells.some(isBareLabel)) return large > 0;
    const names = this.#contents.flatMap((content, field) => (content === 'number' ? [] : field));
    const isUnnamed =
      names.every((field) => isVacant(cells[field] ?? '')) && names.some((field) => vacancies[field]! <= rows / 100);
    return isUnnamed && large >= (summed === 1 && this.#contents[0] !== 'number' ? 1 : 2);
  }

  /** How many columns have a sum, and in how many of those a row has half of it or more. */
  #weigh(cells: string[]): { summed: number; large: number } {
    const { values } = this.#sums;
    const summed = this.#numberFields.filter((field) => values[field]);
    const large = summed.filter((field) => numberIn(cells[field] ?? '', this.#decimal) / values[field]! >= 0.5);
    return { summed: summed.length, large: large.length };
  }

  /**
   * The footnotes. A last row with only a name may be data, so a note must also stand apart, follow a total or read
   * like one.
   */
  #notes(followsTotal: boolean): Finding[] {
    const first = this.#lone.findIndex(({ cells, isApart }) => {
      const text = cells.find((cell) => cell !== '')!;
      if (this.#hasLoneData) return followsTotal || (isApart && !this.#hasGaps && isNote(text));
      const readsAsNote = isNote(text) || (this.#contents.length > 2 && (isSentence(text) || /: |：/.test(text)));
      return followsTotal || readsAsNote || (isApart && !this.#hasGaps);
    });
    return first < 0 ? [] : this.#lone.slice(first).map((row) => ({ ...row, kind: 'note' }));
  }

  #isUnits(cells: string[]): boolean {
    const typed = cells.filter((cell, field) => (this.#contents[field] ?? 'text') !== 'text' && !isVacant(cell));
    if (typed.some((cell) => contentOf(cell) !== 'text' || this.#nulls.includes(cell))) return false;
    // Other words may be codes, or stand for missing values.
    const hasNames = cells.some((cell, field) => this.#contents[field] === 'text' && cell !== '');
    const hasNameField = this.#contents.includes('text');
    return typed.some(isUnit) || (!hasNames && new Set(typed).size > (hasNameField ? 0 : 1)) || new Set(typed).size > 2;
  }

  #isLone(cells: string[]): boolean {
    if (this.#contents.length < 2) return false;
    const [text = '', ...more] = cells.filter((cell) => cell !== '');
    if (more.length === 0) return contentOf(text) === 'text';
    // A footnote's number may have a cell of its own.
    const isOutOfPlace = cells.length < this.#contents.length || this.#contents[1] !== 'text';
    if (more.length === 1 && text.length <= 3 && more[0] === cells[1] && isOutOfPlace && isSentence(more[0]!))
      return true;
    // A note may go on in a second cell, as `Generated at` does.
    return (
      more.length === 1 && cells.length > 2 && /^\p{L}/u.test(text) && isNote(text) && contentOf(more[0]!) !== 'number'
    );
  }

  #measure({ cells, row, line, isApart, indents }: TableRow, isSkipped: boolean): Measured {
    const contents = this.#contents;
    const numbers = new Float64Array(contents.length).fill(NaN);
    const vacant: number[] = [];
    let isLabelled = false;
    for (let field = 0; field < Math.max(contents.length, cells.length); field++) {
      const text = cells[field] ?? '';
      if (contents[field] === 'number' && !Number.isNaN((numbers[field] = numberIn(text, this.#decimal)))) continue;
      if (!isVacant(text)) isLabelled ||= isLabel(text);
      else if (field < contents.length) vacant.push(field);
    }
    return { cells, row, line, isApart, indents, numbers, vacant, isLabelled, isSkipped };
  }

  #judge(row: Measured, isLast: boolean): void {
    const sums = this.#sums;
    const isMarked = row.isLabelled || row.vacant.some((field) => sums.vacancies[field]! * 2 <= sums.rows + 4);
    if (isMarked) {
      const shape = shapeOf(row);
      if (this.#shapes.size < MAX_SHAPES || this.#shapes.has(shape))
        this.#shapes.set(shape, (this.#shapes.get(shape) ?? 0) + 1);
      this.#closeOpeners(false, row.isLabelled);
    }
    for (let at = this.#starts.length - 1; at >= 0; at--) {
      // Most rows have no label or gap, so for speed they are compared only with the latest run and the whole table.
      if (!isMarked && at > 0 && at < this.#starts.length - 1) at = 0;
      if (!this.#isTotal(row, this.#starts[at]!, isLast)) continue;
      this.#note(row, isMarked && !isLast);
      return this.#startRun(at + 1);
    }
    if (isLast && this.#isClosingLine(row))
      return void this.#found.push(findingOf(row, row.isLabelled ? 'total' : 'note'));
    const isFirst = sums.rows === 0;
    this.#count(row, 1);
    // It may be a subtotal whose rows began amid others, as where two reports are joined. Then the next starts here.
    if (row.isLabelled && !isFirst && row.cells.some(isBareLabel)) this.#startRun(this.#starts.length);
    const common = (this.#common ??= [...row.cells]);
    for (let field = 0; field < common.length; field++)
      if (common[field] !== row.cells[field]) common[field] = undefined;
    if (!isMarked && !isFirst) return;
    if (this.#openers.length > MAX_OPENERS) this.#openers.splice(1, 1);
    this.#openers.push({ row, from: this.#copy(), isFirst });
  }

  /**
   * Whether it looks like a statement's closing balance: words where other rows have a date, and nothing where they
   * have a name.
   */
  #isClosingLine({ cells, vacant }: Measured): boolean {
    const contents = this.#contents;
    const isWords = (cell: string): boolean => !isVacant(cell) && !/\d/.test(cell);
    return (
      this.#sums.rows > 1 &&
      cells.some((cell, field) => contents[field] === 'date' && isWords(cell)) &&
      vacant.some((field) => contents[field] === 'text' && this.#sums.vacancies[field] === 0)
    );
  }

  /**
   * Tests the rows that may be totals of the rows below them. A labelled one is tested only at the next label, or at
   * the end.
   */
  #closeOpeners(isEnd: boolean, isAtLabel = true): void {
    for (let at = this.#openers.length - 1; at >= 0; at--) {
      const { row, from, isFirst } = this.#openers[at]!;
      if ((row.isLabelled && !isAtLabel) || !this.#isTotal(row, from, isFirst && isEnd, isEnd)) continue;
      this.#note(row, !(isFirst && (isEnd || row.isLabelled)) && this.#shapes.has(shapeOf(row)));
      this.#count(row, -1);
      this.#openers.length = at;
    }
  }

  #note(measured: Measured, mayBeChance: boolean): void {
    const shape = mayBeChance && !measured.cells.some(isBareLabel) ? shapeOf(measured) : undefined;
    this.#found.push({ ...findingOf(measured, 'total'), shape });
  }

  #count({ numbers, vacant }: Measured, times: 1 | -1): void {
    const sums = this.#sums;
    sums.rows += times;
    for (const field of this.#numberFields) {
      if (!numbers[field]) continue;
      sums.values[field]! += times * numbers[field];
      sums.terms[field]! += times;
    }
    for (const field of vacant) sums.vacancies[field]! += times;
  }

  #startRun(kept: number): void {
    this.#starts.length = kept;
    if (kept > MAX_RUNS) this.#starts.splice(1, 1);
    this.#starts.push(this.#copy());
  }

  #copy(): Sums {
    const { rows, values, terms, vacancies } = this.#sums;
    return { rows, values: values.slice(), terms: terms.slice(), vacancies: vacancies.slice() };
  }

  /** Whether it is the total of the rows since `from`. `isAtEdge`: it is the table's first or last. */
  #isTotal(row: Measured, from: Sums, isAtEdge: boolean, isRunWhole = true): boolean {
    const rows = this.#sums.rows - from.rows;
    if (rows < 1) return false;
    const matched = this.#matches(row, from);
    if (matched.length === 0 && !row.isLabelled && !isAtEdge) return false;
    const [contents, { cells, numbers }] = [this.#contents, row];
    // A total names nothing, so it is empty where all of its rows have a name, a date or an id.
    const gaps = row.vacant.filter((field) => this.#sums.vacancies[field] === from.vacancies[field]);
    const names = cells.filter((cell, field) => contents[field] !== 'number' && !isVacant(cell));
    const filled = this.#numberFields.filter((field) => numbers[field]);
    // An ad platform's total may count rows that the report does not list.
    const larger = filled.filter((field) => numbers[field]! / (this.#sums.values[field]! - from.values[field]!) > 1);
    if (row.isLabelled) {
      // Any row has the average of a column that never changes, so all of its numbers must be averages.
      if (isAverage(cells.find(isLabel)!)) return isRunWhole && matched.length > 0 && matched.length === filled.length;
      const isBare = cells.some(isBareLabel);
      if (matched.length > 0 && (rows > 1 || (isBare && isRunWhole && matched.length === filled.length))) return true;
      const ownNames = names.filter((name) => isLabel(name) || !this.#common?.includes(name));
      const isNameless = ownNames.length <= 1 && gaps.some((field) => contents[field] !== 'number');
      const signs = [isNameless, larger.length > 0, /[:：]./.test(cells.find(isBareLabel) ?? '')];
      return isBare && isRunWhole && signs.filter(Boolean).length > 1;
    }
    const isUnnamed = names.length === 0 && gaps.some((field) => contents[field] !== 'number');
    // An unnamed last row that exceeds all the others together is a total. A real group with no name could be that
    // large, but a sorted report would list it first.
    if (isUnnamed && isAtEdge && from.rows === 0 && rows > 4 && larger.length > 1) return true;
    // A first column of numbers is most often an id, and 3 follows 1 and 2.
    if (rows < 2 || matched.every((field) => field === 0)) return false;
    // Columns such as quantity and price times quantity match together, so values with the same digits count once.
    const distinct = new Set(matched.map((field) => significantDigits(numbers[field]!)));
    const digits = [...distinct].join('').length;
    if (distinct.size > 1 && digits >= (isAtEdge ? 4 : 6) && matched.length * 3 >= filled.length) return true;
    if (matched.length * 2 < filled.length) return false;
    if (gaps.some((field) => contents[field] !== 'number' || field === 0))
      return digits >= (names.length === 0 ? 1 : 2) + (isAtEdge ? 0 : 1);
    // A payment that settles the rows above has a date of its own.
    const hasDate = cells.some((cell, field) => contents[field] === 'date' && contentOf(cell) === 'date');
    const terms = this.#sums.terms[matched[0]!]! - from.terms[matched[0]!]!;
    return isAtEdge && !hasDate && names.length > 0 && terms > 2 && digits > 2 && terms + digits > 6;
  }

  /** The fields in which it holds the sum, or the average if it says so. */
  #matches({ cells, numbers, isLabelled }: Measured, from: Sums): number[] {
    const isBare = isLabelled && cells.some(isBareLabel);
    const isMean = isLabelled && isAverage(cells.find(isLabel)!);
    const rows = this.#sums.rows - from.rows;
    const fields: number[] = [];
    for (const field of this.#numberFields) {
      const [number, terms] = [numbers[field]!, this.#sums.terms[field]! - from.terms[field]!];
      // A row that equals a single other row is not its sum, unless its label leaves no doubt.
      if (terms < (isBare && number !== 0 ? 1 : 2) || (number === 0 && !isBare)) continue;
      const error = Math.abs((this.#sums.values[field]! - from.values[field]!) / (isMean ? rows : 1) - number);
      const share = isBare || isMean ? ROUNDING.ofBareLabel : ROUNDING.ofOtherLabel;
      const isRounded =
        isLabelled &&
        error < Math.abs(number) * share &&
        error <= (this.#stepOf(cells[field]!) * (isMean ? 1 : terms)) / 2;
      if (isRounded || error <= Math.max(1e-9, Math.abs(number) * (isBare ? 1e-4 : 1e-12))) fields.push(field);
    }
    return fields;
  }

  /** What the last digit of a number is worth. */
  #stepOf(text: string): number {
    return 10 ** -/^\d*/.exec(text.split(this.#decimal)[1] ?? '')![0].length;
  }
}

function findingOf({ cells, row, line, isApart }: TableRow, kind: Finding['kind']): Finding {
  return { cells, row, line, isApart, kind };
}

const isSentence = (text: string): boolean => text.split(' ').length > 5 || text.endsWith('。');

/** What marks a row out: the word of its label, or else which of its cells are empty. */
const shapeOf = ({ cells, vacant, isLabelled }: Measured): string =>
  isLabelled ? wordOfLabel(cells.find(isLabel)!) : `empty ${vacant.join()}`;

const significantDigits = (number: number): string => number.toExponential().replace(/e.*|\D/g, '');
