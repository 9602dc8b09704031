// Compares one table of a sandbox with the real one: first their columns, and then their rows.
import { columnNamed, everyRow } from '../../lib/jobs/writing/layout.ts';
import type { Column, TableInfo, Value, Warehouse } from '../../lib/ports/warehouse.ts';
import { quotePath } from '../../lib/sql/quote.ts';
import { structMembers } from '../../lib/sql/type-text.ts';
import type { RunTime } from '../../lib/time/calendar.ts';
import { MINUTE } from '../../lib/time/duration.ts';
import { runSql } from '../warehouse/run-sql.ts';
import type { BuiltTable } from './built.ts';
import { comparable, countQuery, inPeriods, keyedQuery, type Side, type Sides } from './queries.ts';
import { stretchesOf, surveyQuery, wholeRowsQuery } from './queries.ts';

type Row = Record<string, Value>;

export type Example =
  | { change: 'added' | 'removed'; row: Row }
  | { change: 'changed'; key: Row; column: string; real: Value; sandbox: Value };

interface RowDiff {
  added: number;
  removed: number;
  changed: number;
  /** How many rows were compared. Null for a table that does not exist. */
  rows: { real: number | null; sandbox: number | null };
  /** Null if whole rows were compared. */
  key: string[] | null;
  /** How many rows differ in each column, where any do. */
  byColumn: Record<string, number>;
  examples: Example[];
}

export interface TableDiff extends RowDiff {
  name: string;
  /** Null if the whole table was compared. */
  periods: { from: string; to: string }[] | null;
  columns: {
    added: string[];
    removed: string[];
    renamed: { from: string; to: string }[];
    retyped: { name: string; from: string; to: string }[];
  };
  /** Remarks, which never quote a row's values. */
  notes: string[];
}

export interface Comparison {
  warehouse: Warehouse;
  table: BuiltTable;
  real: { name: string; info: TableInfo | undefined };
  sandbox: { name: string; info: TableInfo | undefined };
  /** The key from --key, which replaces the table's own. */
  key?: string[];
  /** The columns from --ignore. */
  ignore?: string[];
  withExamples: boolean;
}

/** A column that both tables have, or a field of one. */
interface Pair {
  real: Column;
  sandbox: Column;
}

/** How far this machine's clock and the warehouse's may be apart. */
const SKEW_MS = 5 * MINUTE;

function pairsOf({ table, real, sandbox }: Comparison): Pair[] {
  const [before, after] = [real.info?.columns ?? [], sandbox.info?.columns ?? []];
  const formerly = (name: string): Column | undefined => {
    const [old] = Object.entries(table.renamed).find(([, to]) => to.toLowerCase() === name.toLowerCase()) ?? [];
    return old === undefined || columnNamed(after, old) ? undefined : columnNamed(before, old);
  };
  return after.flatMap((column) => {
    const old = columnNamed(before, column.name) ?? formerly(column.name);
    return old ? { real: old, sandbox: column } : [];
  });
}

/** By the name that the sandbox has for it, such as `shop` or `shop.id`. */
function pairAt(pairs: Pair[], path: string): Pair | undefined {
  const [name, ...fields] = path.split('.');
  const whole = pairs.find(({ sandbox }) => sandbox.name.toLowerCase() === name!.toLowerCase());
  const follow = (column: Column | undefined): Column | undefined =>
    fields.reduce((outer, field) => {
      const member = outer && columnNamed(structMembers(outer.type) ?? [], field);
      return member && { name: `${outer.name}.${member.name}`, type: member.type };
    }, column);
  if (fields.length === 0) return whole;
  const [real, sandbox] = [follow(whole?.real), follow(whole?.sandbox)];
  return real && sandbox && { real, sandbox };
}

function columnChanges({ real, sandbox }: Comparison, pairs: Pair[]): TableDiff['columns'] {
  const unpaired = (info: TableInfo | undefined, side: keyof Pair): string[] =>
    (info?.columns ?? []).filter((column) => !pairs.some((pair) => pair[side] === column)).map(({ name }) => name);
  return {
    added: unpaired(sandbox.info, 'sandbox'),
    removed: unpaired(real.info, 'real'),
    renamed: pairs
      .filter((pair) => pair.real.name.toLowerCase() !== pair.sandbox.name.toLowerCase())
      .map((pair) => ({ from: pair.real.name, to: pair.sandbox.name })),
    retyped: pairs
      .filter((pair) => pair.real.type !== pair.sandbox.type)
      .map((pair) => ({ name: pair.sandbox.name, from: pair.real.type, to: pair.sandbox.type })),
  };
}

/** The periods that the sandbox's table holds. Writes from before it expired or was recreated do not count. */
function periodsOf({ table, sandbox }: Comparison): RunTime[] {
  const since = (sandbox.info?.createdAt ?? 0) - SKEW_MS;
  const periods = new Map(table.writes.filter(({ at }) => at >= since).map(({ period }) => [period.id, period]));
  return [...periods.values()].sort((a, b) => a.start - b.start);
}

class RowComparer {
  readonly #comparison: Comparison;
  readonly #pairs: Pair[];
  readonly #filters: Record<keyof Pair, string>;

  constructor(comparison: Comparison, pairs: Pair[], filters: Record<keyof Pair, string>) {
    this.#comparison = comparison;
    this.#pairs = pairs;
    this.#filters = filters;
  }

  async #ask(sql: string): Promise<Row> {
    const { columns, rows } = await runSql(this.#comparison.warehouse, sql, 'diff');
    return Object.fromEntries(columns.map(({ name }, at) => [name, rows[0]![at]!]));
  }

  #sideOf(side: keyof Pair, pairs: Pair[]): Side {
    const values = pairs.map((pair) =>
      comparable(`target.${quotePath(pair[side].name)}`, [pair.real.type, pair.sandbox.type]),
    );
    return { table: this.#comparison[side].name, where: this.#filters[side], values };
  }

  #sidesOf(pairs: Pair[]): Sides {
    return { real: this.#sideOf('real', pairs), sandbox: this.#sideOf('sandbox', pairs) };
  }

  /** For tables that have no column in common, as when one of them is not there. */
  async counted(): Promise<RowDiff> {
    const count = async (side: keyof Pair): Promise<number | null> =>
      this.#comparison[side].info ? Number((await this.#ask(countQuery(this.#sideOf(side, [])))).n) : null;
    const [real, sandbox] = await Promise.all([count('real'), count('sandbox')]);
    return { ...NO_CHANGES, added: sandbox ?? 0, removed: real ?? 0, rows: { real, sandbox } };
  }

  async whole(): Promise<RowDiff> {
    const sides = this.#sidesOf(this.#pairs);
    const [survey, found] = await Promise.all([
      this.#ask(surveyQuery(sides, [])),
      this.#ask(wholeRowsQuery(sides, this.#comparison.withExamples)),
    ]);
    return { ...NO_CHANGES, ...countsOf(survey, found), examples: rowExamples(found, this.#pairs) };
  }

  /** Undefined if the key does not tell the rows apart. */
  async keyed(key: Pair[]): Promise<RowDiff | undefined> {
    const pairs = [...new Set([...this.#pairs, ...key])];
    const [sides, positions] = [this.#sidesOf(pairs), key.map((pair) => pairs.indexOf(pair))];
    const survey = await this.#ask(surveyQuery(sides, positions));
    if (Number(survey.repeats) > 0) return undefined;
    const asText = Number(survey.null_keys) > 0 || key.some((pair) => pair.sandbox.type === 'FLOAT64');
    const found = await this.#ask(keyedQuery(sides, positions, asText, this.#comparison.withExamples));
    const counts = countsOf(survey, found);
    // A row that found two partners was counted twice.
    const paired = Number(found.paired);
    if (paired + counts.added !== counts.rows.sandbox || paired + counts.removed !== counts.rows.real) return undefined;

    const differing = pairs.flatMap(({ sandbox: { name } }, at) =>
      Number(found[`changed_${at}`]) > 0 ? { name, at } : [],
    );
    const changes = differing.flatMap(({ name, at }): Example[] => {
      const values = found[`example_changed_${at}`];
      if (!values) return [];
      const [real = null, sandbox = null] = Object.values(values).slice(key.length);
      return [{ change: 'changed', key: rowOf(values, key), column: name, real, sandbox }];
    });
    return {
      ...counts,
      changed: Number(found.changed),
      key: key.map(({ sandbox }) => sandbox.name),
      byColumn: Object.fromEntries(differing.map(({ name, at }) => [name, Number(found[`changed_${at}`])])),
      examples: [...rowExamples(found, this.#pairs), ...changes],
    };
  }
}

const NO_CHANGES = { changed: 0, key: null, byColumn: {}, examples: [] };

const countsOf = (survey: Row, found: Row): Pick<RowDiff, 'added' | 'removed' | 'rows'> => ({
  added: Number(found.added),
  removed: Number(found.removed),
  rows: { real: Number(survey.real), sandbox: Number(survey.sandbox) },
});

const rowOf = (values: Value, pairs: Pair[]): Row =>
  Object.fromEntries(pairs.map(({ sandbox }, at) => [sandbox.name, (values as Row)[`c${at}`] ?? null]));

function rowExamples(found: Row, pairs: Pair[]): Example[] {
  return (['added', 'removed'] as const).flatMap((change) => {
    const values = found[`example_${change}`];
    return values ? { change, row: rowOf(values, pairs) } : [];
  });
}

/** The keys to try, in order. `period` is the column that holds the period, where several are compared. */
function keysOf({ key, table }: Comparison, pairs: Pair[], period: Pair | undefined): Pair[][] {
  const found = [key, table.key].map((names) => names?.map((name) => pairAt(pairs, name)));
  const [given, own] = found.map((some) => (some?.every(Boolean) ? (some as Pair[]) : undefined));
  const inPeriod = (some: Pair[]): Pair[][] => (period && !some.includes(period) ? [[period, ...some]] : []);
  if (given) return [given, ...inPeriod(given)];
  if (!own) return [];
  return table.isKeyOfPeriod ? [inPeriod(own)[0] ?? own] : [own];
}

export function hasColumns(comparison: Comparison, names: string[]): boolean {
  return names.every((name) => pairAt(pairsOf(comparison), name));
}

/** None if that would leave nothing to compare. */
function ignoredAmong({ ignore = [] }: Comparison, pairs: Pair[]): Pair[] {
  const ignored = pairs.filter((pair) => ignore.some((name) => pairAt(pairs, name) === pair));
  return ignored.length < pairs.length ? ignored : [];
}

function notesOn({ table, real, sandbox }: Comparison, periods: RunTime[]): string[] {
  if (!real.info) return ['There is no real table yet.'];
  if (!sandbox.info) return ['The sandbox has dropped it.'];
  const notes: string[] = [];
  if (real.info.kind !== sandbox.info.kind) notes.push(`It was a ${real.info.kind}, and is a ${sandbox.info.kind}.`);
  const held = periods.at(-1)?.id;
  if (table.holdsPeriod && held) notes.push(`It holds one period, here ${held}. The real table may hold another.`);
  if (real.info.protected && !real.info.hidesPolicies) notes.push('It has access rules, which may hide rows from you.');
  return notes;
}

export async function compare(comparison: Comparison): Promise<Omit<TableDiff, 'name'>> {
  const { table, real, sandbox } = comparison;
  const [pairs, periods] = [pairsOf(comparison), periodsOf(comparison)];
  const period = table.periodColumn === undefined ? undefined : pairAt(pairs, table.periodColumn);
  const [ofReal, ofSandbox] = [period?.real, period?.sandbox].map(
    (column) => column && (periods.length > 0 ? inPeriods(column, periods, table.timezone) : undefined),
  );
  const isLimited = ofReal !== undefined && ofSandbox !== undefined;
  const whereOf = (info: TableInfo | undefined, limit: string | undefined): string =>
    [isLimited ? limit : [], info ? everyRow(info) : 'TRUE'].flat().join(' AND ');
  const filters = { real: whereOf(real.info, ofReal), sandbox: whereOf(sandbox.info, ofSandbox) };
  const ignored = ignoredAmong(comparison, pairs);
  const comparer = new RowComparer(
    comparison,
    pairs.filter((pair) => !ignored.includes(pair)),
    filters,
  );
  const notes = notesOn(comparison, periods);
  if (ignored.length > 0) notes.push(`Not compared: ${ignored.map((pair) => pair.sandbox.name).join(', ')}`);

  const keys = keysOf(comparison, pairs, isLimited && periods.length === 1 ? undefined : period);
  let rows = pairs.length === 0 ? await comparer.counted() : undefined;
  for (const key of keys) rows ??= await comparer.keyed(key);
  if (!rows && keys.length > 0) {
    const names = keys[0]!.map(({ sandbox: { name } }) => name).join(', ');
    notes.push(`Some rows share a value of ${names}, so whole rows were compared.`);
  }
  return {
    ...(rows ?? (await comparer.whole())),
    periods: isLimited ? stretchesOf(periods).map(({ first, last }) => ({ from: first.id, to: last.id })) : null,
    columns: columnChanges(comparison, pairs),
    notes,
  };
}
