import { inspect } from 'node:util';
import type { ColumnType, IngestSpec } from '../../../compiler/ingest/spec.ts';
import { BadRow } from '../values/bad-row.ts';
import { NUMERIC_DIGITS } from '../values/numbers.ts';
import { checkText, valueReader, type ValueReader } from '../values/read.ts';
import { shownList } from './problems.ts';
import type { RowSource, Shape } from './row-source.ts';
import type { StagedCsv } from './staged-csv.ts';

export interface RowContext {
  file: string;
  /** From 1, as `_row` counts. */
  row: number;
  run: string;
}

type Rows<Row> = Row | Row[] | null;

/** The default export of an ingest's `transform` file. */
export type Transform<In = Record<string, unknown>, Out = Record<string, unknown>> = (
  row: In,
  context: RowContext,
) => Rows<Out> | Promise<Rows<Out>>;

function typed(type: ColumnType, value: string): unknown {
  switch (type) {
    case 'INT64':
      return Number.isSafeInteger(+value) ? +value : BigInt(value);
    case 'FLOAT64':
      return value.endsWith('inf') ? Number(`${value.slice(0, -3)}Infinity`) : +value;
    case 'BOOL':
      return value === 'true';
    case 'JSON':
      return JSON.parse(value);
    default:
      return value;
  }
}

/** What a transform returned, as text for the column's reader. */
function spelled(type: ColumnType, value: unknown): string {
  if (type === 'JSON') return JSON.stringify(value);
  if (typeof value === 'string') return checkText(value);
  if (typeof value === 'bigint' || typeof value === 'boolean') return String(value);
  if (typeof value === 'number') {
    if (Number.isNaN(value)) throw new BadRow('is not a number; return null for no value');
    if (type === 'INT64' && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      throw new BadRow('has lost digits; compute it as a bigint');
    }
    // 0.1 + 0.2 is meant as 0.3, so it is rounded as CAST would.
    const isInexact = type === 'NUMERIC' && /\.\d{10}|e-/.test(String(value));
    return isInexact ? value.toFixed(NUMERIC_DIGITS.fraction) : String(value);
  }
  if (value instanceof Date && type === 'TIMESTAMP' && !Number.isNaN(value.getTime())) return value.toISOString();
  throw new BadRow(
    value instanceof Date ? `is no ${type}; only a valid Date fits, and only a TIMESTAMP` : `is no ${type}`,
  );
}

/** What JavaScript and common libraries look for on any object. */
const PROBES = new Set(['then', 'toJSON', 'length']);

/**
 * A prototype for rows, which reports each read of a field that the row lacks. Reads of
 * its own fields never reach it.
 */
function watcher(onLack: (name: string) => unknown): object {
  const get = (target: object, name: string | symbol, row: unknown): unknown =>
    typeof name === 'symbol' || name in target || PROBES.has(name) ? Reflect.get(target, name, row) : onLack(name);
  return new Proxy({}, { get });
}

/** What a transform is given for records of one shape. */
interface RowTemplate {
  columns: number[];
  /** Rows are copies of it, because an object that grows a key at a time becomes slow to read and to spread. */
  blank: Record<string, null>;
  /** The keys of the last row that was returned for it. */
  returned: string[];
}

/** Hands rows to a transform as typed values, and stages what it returns. */
export class TransformedRows {
  /** Names missing from some record: fields that the transform read, and columns that it did not supply either. */
  readonly lacked = new Set<string>();
  readonly #source: RowSource;
  readonly #spec: IngestSpec;
  /**
   * True for JSON Lines, where a record may omit NULLs. A wrong name then shows only once the whole file has been read.
   */
  readonly #isSparse: boolean;
  readonly #names: Set<string>;
  readonly #readers: ValueReader[];
  readonly #given: unknown[];
  readonly #forms = new WeakMap<Shape, RowTemplate>();
  #form!: RowTemplate;
  #misread: string | undefined;
  readonly #watcher = watcher((name) => {
    if (this.#isSparse) this.lacked.add(name);
    else this.#misread ??= name;
    return this.#names.has(name) ? null : undefined;
  });

  constructor(source: RowSource, spec: IngestSpec, isSparse: boolean) {
    this.#source = source;
    this.#spec = spec;
    this.#isSparse = isSparse;
    this.#names = new Set(spec.columns.map(({ name }) => name));
    this.#readers = spec.columns.map(({ type }) => valueReader(type, { decimal: '.' }, spec.timezone));
    this.#given = spec.columns.map(() => undefined);
  }

  input(): Record<string, unknown> {
    const { shape } = this.#source;
    const form = (this.#form = this.#forms.get(shape) ?? this.#newForm(shape));
    const row: Record<string, unknown> = { ...form.blank };
    const { columns } = this.#spec;
    for (const at of form.columns) {
      const { name, type, raw } = columns[at]!;
      let value = raw ? this.#source.text(at) : this.#source.quickValue(at);
      if (value === undefined) value = this.#read(at, type);
      row[name] = value;
      if (!raw) this.#given[at] = value;
    }
    this.#source.addOthers(row);
    return Object.setPrototypeOf(row, this.#watcher);
  }

  /** Call when the transform has returned or thrown. */
  checkReads(): void {
    if (this.#misread === undefined) return;
    const found = `the transform reads ${this.#misread}, but the row has ${shownList(Object.keys(this.#form.blank))}`;
    throw new BadRow(`${found}; ${adviceOnLacked(this.#misread)}`, { failsFile: true });
  }

  #newForm(shape: Shape): RowTemplate {
    const declared = this.#spec.columns;
    const columns = declared.flatMap(({ optional }, at) => (shape.has[at] || optional ? [at] : []));
    const names = [...columns.map((at) => declared[at]!.name), ...shape.others];
    const blank = JSON.parse(`{${names.map((name) => `${JSON.stringify(name)}:null`).join()}}`);
    const form = { columns, blank, returned: [] };
    this.#forms.set(shape, form);
    return form;
  }

  #read(column: number, type: ColumnType): unknown {
    try {
      const value = this.#source.value(column);
      return value === null ? null : typed(type, value);
    } catch (error) {
      throw inColumn(error, this.#spec.columns[column]!.name, this.#source.text(column));
    }
  }

  /** Returns how many rows it staged. */
  stage(result: unknown, row: number, out: StagedCsv): number {
    if (result === null) return 0;
    const rows: unknown[] = Array.isArray(result) ? result : [result];
    for (const one of rows) {
      if (typeof one !== 'object' || one === null) {
        const problem = `the transform returned ${one === null ? 'null in a list' : typeof one}; return a row, a list of rows or null`;
        throw new BadRow(problem, { failsFile: true });
      }
      this.#checkKeys(Object.keys(one));
      this.#stageOne(one as Record<string, unknown>, out);
      out.endRow(row);
    }
    return rows.length;
  }

  /** A key that is neither a column nor a field of the file is likely to be a misspelt column. */
  #checkKeys(keys: string[]): void {
    const form = this.#form;
    if (keys.every((key, at) => key === form.returned[at])) return;
    const stray = keys.find((key) => !this.#names.has(key) && !Object.hasOwn(form.blank, key));
    if (stray !== undefined) {
      const found = `the transform returned ${stray}, but the columns are ${shownList([...this.#names])}`;
      throw new BadRow(`${found}; fix the spelling, declare it or leave it out`, { failsFile: true });
    }
    form.returned = keys;
  }

  #leftOut(column: number): void {
    const { name, optional } = this.#spec.columns[column]!;
    const isInFile = this.#source.shape.has[column];
    if (!isInFile && optional) return;
    if (!isInFile && this.#isSparse) return void this.lacked.add(name);
    const cause = isInFile ? 'the transform left it out' : 'neither the file nor the transform gives it';
    throw new BadRow(`${cause}; return null for no value`, { column: name, failsFile: true });
  }

  #stageOne(row: Record<string, unknown>, out: StagedCsv): void {
    const { columns } = this.#spec;
    const { has } = this.#source.shape;
    const isWatched = Object.getPrototypeOf(row) === this.#watcher;
    for (let at = 0; at < columns.length; at++) {
      const { name, type } = columns[at]!;
      const value = isWatched && !Object.hasOwn(row, name) ? undefined : row[name];
      if (value === undefined) this.#leftOut(at);
      out.begin(at);
      try {
        if (value === undefined || value === null) out.value(null);
        else if (has[at] && isUnchanged(value, this.#given[at])) this.#source.stage(at, out);
        else if (type === 'INT64' && Number.isSafeInteger(value)) out.value(String(value as number));
        else if (type === 'JSON' && this.#isSameJson(at, value)) this.#source.stage(at, out);
        else out.value(this.#readers[at]!(spelled(type, value)));
      } catch (error) {
        const problem = error instanceof BadRow ? error : new BadRow(`is no ${type}: ${String(error)}`);
        problem.message = `from the transform ${problem.message}`;
        throw inColumn(problem, name, typeof value === 'string' ? value : inspect(value, { breakLength: Infinity }));
      }
    }
  }

  /** For a value that the transform left unchanged, the file's own text is staged, so that no digits are lost. */
  #isSameJson(column: number, value: unknown): boolean {
    const text = value === this.#given[column] ? this.#source.value(column) : null;
    return text !== null && JSON.stringify(JSON.parse(text)) === JSON.stringify(value);
  }
}

export const adviceOnLacked = (name: string): string =>
  `fix the spelling, or if only some files have it, test for it with \`${JSON.stringify(name)} in row\``;

function isUnchanged(value: unknown, given: unknown): boolean {
  return typeof value !== 'object' && Object.is(value, given);
}

export function inColumn(error: unknown, column: string, value: string | null): unknown {
  return error instanceof BadRow ? Object.assign(error, { column, value: value ?? undefined }) : error;
}
