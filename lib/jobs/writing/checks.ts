// A check is a count with bounds. All of a job's go into one query, so that BigQuery bills each column once.
import { counted } from '../../counted.ts';
import type { FailedCheck } from '../../engine/rules/failed-check.ts';
import type { Value } from '../../ports/warehouse.ts';
import { quoteName, quotePath, quoteTable } from '../../sql/quote.ts';
import type { RunTime } from '../../time/calendar.ts';

/** In its SQL, `this` is the new rows. Only the count is ever stored, so no value of a row reaches a record or a log. */
export interface Check {
  /** Gives the count. Those that are aggregates of `this` share one scan. */
  query: string | { aggregate: string };
  /** The query gives a count for each of the attempt's periods that has one, by its index: `0:12,2:7`. */
  isByPeriod?: true;
  /** A query for the rows that it counts. */
  rows?: string;
  min?: number;
  max?: number;
  /** What is counted, and the rest of the message for a count that is out of bounds. */
  noun: string;
  ending: string;
  /** A failure only warns, and does not stop the job. */
  warns?: true;
  /** For a check that guards the table's history: what to do if it fails. */
  advice?: string;
  remedy?: string[][];
}

export type Violation = Check & { found: string };

/** A record has room for this many failed checks, and for this many characters of their queries. */
const MAX_KEPT = 20;
const MAX_KEPT_SQL = 50_000;

/** A column of the new rows. It is qualified, since a bare column named `this` would mean the whole row. */
export const newColumn = (name: string): string => `this.${quoteName(name)}`;

/** Like `newColumn`, but it also takes a field such as `shop.id`. */
export const newField = (path: string): string => `this.${quotePath(path)}`;

const rowsOfTable = (table: string): string => `SELECT * FROM ${quoteTable(table)}`;

/** The user's SQL may end in a comment, which only a line break ends. */
export const bracketed = (sql: string): string => (/(?:--|#).*$/.test(sql) ? `(${sql}\n)` : `(${sql})`);

export type Measure = Pick<Check, 'query'>;

export const aggregated = (aggregate: string): Measure => ({ query: { aggregate } });

export const standaloneQuery = ({ query }: Measure): string =>
  typeof query === 'string' ? query : `SELECT ${query.aggregate} FROM this`;

export function rowsWhere(condition: string, which: string): Check {
  return {
    ...aggregated(`COUNTIF(${condition})`),
    rows: `SELECT * FROM this WHERE ${condition}`,
    max: 0,
    noun: 'row',
    ending: ` ${which}`,
  };
}

/** `from` has a row for each thing to count, with its period's index as `period`. */
export function countsByPeriod(from: string): Measure & Pick<Check, 'isByPeriod'> {
  const counts = `SELECT period, COUNT(*) AS n FROM (${from}) GROUP BY 1`;
  const query = `SELECT IFNULL(STRING_AGG(CONCAT(period, ':', n)), '') FROM (${counts})`;
  return { query, isByPeriod: true };
}

/** With `period`, the SQL for a row's period, a value is repeated only within one. */
export function repeatedValues(columns: string[], ending: string, period?: string): Check {
  const fields = columns.map(newField);
  const repeated = `GROUP BY ${period ? '1, ' : ''}${fields.join(', ')} HAVING COUNT(*) > 1`;
  const parts = period ? [period, ...fields] : fields;
  // Not every type can partition a window or be put in order, but each has its JSON.
  const key = `TO_JSON_STRING(${parts.length > 1 ? `(${parts.join(', ')})` : parts[0]})`;
  return {
    query: `SELECT COUNT(*) FROM (SELECT 1 FROM this ${repeated})`,
    ...(period && countsByPeriod(`SELECT ${period} AS period FROM this ${repeated}`)),
    rows: `SELECT * FROM this WHERE TRUE QUALIFY COUNT(*) OVER (PARTITION BY ${key}) > 1 ORDER BY ${key}`,
    max: 0,
    noun: 'repeated value',
    ending: ` of ${columns.join(', ')}${ending}`,
  };
}

/** The same check, with `this` standing for the rows of the query `source`. */
export function checkOf(source: string, check: Check): Check {
  const onSource = (sql: string): string =>
    `WITH this AS ${bracketed(source)} ${sql.startsWith('WITH') ? `SELECT * FROM (${sql})` : sql}`;
  return { ...check, query: onSource(standaloneQuery(check)), rows: check.rows && onSource(check.rows) };
}

/** One row, with a column for each check. Without `staged`, each must say what its `this` is. */
export function checksQuery(staged: string | undefined, checks: Measure[]): string {
  const counts = checks.map(
    ({ query }, at) => `  ${typeof query === 'string' ? `(${query})` : query.aggregate} AS check_${at}`,
  );
  const opening = staged === undefined ? '' : `WITH this AS (${rowsOfTable(staged)})\n`;
  const scan = checks.some(({ query }) => typeof query !== 'string') ? '\nFROM this' : '';
  return `${opening}SELECT\n${counts.join(',\n')}${scan}`;
}

function foundBy(check: Check, value: Value | undefined, periods: RunTime[]): string | undefined {
  const { min = 0, max = Infinity, noun, ending } = check;
  const fits = (count: number): boolean => count >= min && count <= max;
  // A skipped check gives NULL.
  if (value === null) return undefined;
  if (!check.isByPeriod) return fits(Number(value)) ? undefined : counted(Number(value), noun) + ending;
  const counts = periods.map(() => 0);
  for (const [, at, count] of (value as string).matchAll(/(\d+):(\d+)/g)) counts[Number(at)] = Number(count);
  const [first, ...others] = counts.flatMap((count, at) => (fits(count) ? [] : at));
  if (first === undefined) return undefined;
  const more = others.length > 0 ? `, and it fails in ${counted(others.length, 'more period')}` : '';
  return `${counted(counts[first]!, noun)}${ending} in ${periods[first]!.id}${more}`;
}

/** The checks that failed, given the row that `checksQuery` returned. */
export function violations(checks: Check[], row: Value[], periods: RunTime[] = []): Violation[] {
  return checks.flatMap((check, at) => {
    const found = foundBy(check, row[at], periods);
    return found === undefined ? [] : { ...check, found };
  });
}

/** What a record keeps of checks that failed. `table` holds the rows of `this`, unless each check says what that is. */
export function failedChecks(found: Violation[], table?: string): FailedCheck[] {
  let room = MAX_KEPT_SQL;
  const kept = found.slice(0, MAX_KEPT).map((check): FailedCheck => {
    const { rows: query } = table === undefined ? check : checkOf(rowsOfTable(table), check);
    if (query === undefined || query.length > room) return { message: check.found };
    room -= query.length;
    return { message: check.found, query };
  });
  const others = found.length - kept.length;
  return others > 0 ? [...kept, { message: `and ${counted(others, 'more check')}` }] : kept;
}

export const describeChecks = (failed: FailedCheck[]): string => failed.map(({ message }) => message).join('; ');
