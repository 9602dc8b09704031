// A merge never deletes, and never lowers an `order_by`. So when a period runs again without a row that it gave before,
// that row would stay, and what it had overwritten is gone. This finds such rows before the commit.
//
// The table does not say which run wrote a row, so each attempt leaves a trace by which its rows are found again.
import { counted } from '../../counted.ts';
import type { Attempt } from '../../engine/job-kind.ts';
import { mayHaveExpired } from '../../engine/rules/expired.ts';
import type { JobRecord, MergedKeys, PastAttempt } from '../../engine/rules/job-record.ts';
import { jobKey, pipelineKey } from '../../engine/rules/keys.ts';
import type { PipelineRecord } from '../../engine/rules/records.ts';
import { read, readMany } from '../../engine/store.ts';
import type { Column, Value } from '../../ports/warehouse.ts';
import { quoteName, quoteString, quoteTable } from '../../sql/quote.ts';
import { isTime, timestampLiteral } from '../../sql/template.ts';
import { DAY } from '../../time/duration.ts';
import { periodsIn } from '../../time/runs.ts';
import { planRenames } from './changed-columns.ts';
import { aggregated, type Measure } from './checks.ts';
import { requiredFilter } from './dml.ts';
import type { Clearance } from './history-guard.ts';
import { selectsOwnTable } from './job-text.ts';
import { columnNamed, everyRow } from './layout.ts';
import { expiredNote } from './lost-periods.ts';
import { periodInKey, tellsPeriods } from './merge-periods.ts';
import { allWrites } from './past-writes.ts';
import { inSpan } from './period-rows.ts';
import {
  accept,
  columnName,
  rebuild,
  refreshAdvice,
  retry,
  setAside,
  spelt,
  tableName,
  type Stop,
} from './remedies.ts';
import type { TableAction } from './ways.ts';

type MergeAttempt = Attempt<TableAction>;

/** What an attempt knows before its checks. */
export interface KeyWatch {
  key: Column[];
  order?: Column;
  /**
   * The traces of the period's earlier attempts whose rows may still be in the table. Null for one that left no trace.
   */
  earlier: (MergedKeys | null)[];
}

/** The queries to run before the commit, and the trace to record with it. */
export interface KeyPlan {
  merged: MergedKeys;
  /** Counts the withdrawn rows that the table still has. */
  withdrawn?: string;
  /** Stores the keys' fingerprints. */
  keys?: string;
}

/**
 * Whether a repeat of a period is expected to give the same keys. It is not if the merge uses no period, and so just
 * takes what its source holds. Nor is it if the merge reads its own table, where it may skip the rows that it gave
 * before.
 */
function followsPeriod({ job, action }: Pick<MergeAttempt, 'job' | 'action'>): boolean {
  const sql = action.kind === 'select' ? [...action.preamble, ...action.query] : [];
  if (selectsOwnTable(job)) return false;
  return sql.some(isTime) || job.periodInputs.length > 0 || !!job.windows?.length;
}

/** Whether a merge stops when a repeated period no longer gives one of its rows. `plan` asks this too. */
export const stopsAtWithdrawals = (
  task: Pick<MergeAttempt, 'job' | 'action'>,
  { marks, replacesBy }: Pick<Clearance, 'marks' | 'replacesBy'>,
): boolean => marks.accept !== 'withdrawn' && !replacesBy && followsPeriod(task);

type PastMerge = Pick<PastAttempt, 'endedAt' | 'trace'>;

const isThrough = ({ outcome }: PastAttempt): boolean => outcome === 'succeeded' || outcome === 'superseded';

/** A period's attempts whose rows may be in the table: the last one that committed, and any later one that may have. */
function standingMerges(history: PastAttempt[]): PastMerge[] {
  const recent = history.slice(Math.max(0, history.findLastIndex(isThrough)));
  return recent.filter((past) => past.rows !== 0 && (isThrough(past) || past.trace?.merged));
}

/** What has been merged for the periods that an attempt writes. A first attempt at one recent period reads nothing. */
export async function readEarlierMerges(attempt: MergeAttempt): Promise<PastMerge[]> {
  const { ports, ref, number, action, time, manifest, startedAt } = attempt;
  if (action.kind !== 'select' || action.write.mode !== 'merge') return [];
  const refs = periodsIn(time).map(({ id }) => ({ ...ref, run: id }));
  const entries = number > 1 || refs.length > 1 ? await readMany<JobRecord>(ports, refs.map(jobKey)) : [];
  const merges = entries.flatMap((entry) =>
    // Skip another run's stored fingerprints. They also cover its lookback periods, which this attempt does not write.
    standingMerges(entry?.value.history ?? []).filter(
      ({ trace }) => entry!.value.run === ref.run || !trace?.merged?.stored,
    ),
  );
  const unknown = refs.filter((_, at) => !entries[at]?.value.history.some(isThrough));
  if (unknown.length === 0 || time.start > startedAt - manifest.retentionMs) return merges;
  // Those may have been merged by runs that have expired, along with their traces.
  const state = (await read<PipelineRecord>(ports, pipelineKey(ref.pipeline)))?.value;
  return state && unknown.some((one) => mayHaveExpired(state, one)) ? [{ endedAt: 0 }, ...merges] : merges;
}

export function watchKeys(
  attempt: MergeAttempt,
  columns: Column[],
  clearance: Clearance,
  past: PastMerge[],
): KeyWatch | undefined {
  const { action, ports } = attempt;
  if (action.kind !== 'select' || action.write.mode !== 'merge') return undefined;
  if (ports.settings.scratch || !stopsAtWithdrawals(attempt, clearance)) return undefined;
  const { existing, marks } = clearance;
  const { key, orderBy } = action.write;
  const standing = existing?.kind === 'table' ? past.filter(({ endedAt }) => endedAt >= Number(marks.since ?? 0)) : [];
  return {
    key: key.map((name) => columnNamed(columns, name)!),
    order: orderBy === undefined ? undefined : columnNamed(columns, orderBy),
    // The runs of a batch share one trace.
    earlier: [...new Map(standing.map(({ trace }) => [JSON.stringify(trace?.merged), trace?.merged ?? null])).values()],
  };
}

const columnsOf = ({ key, order }: KeyWatch): Column[] => (order ? [order, ...key] : key);

/** The merge's own columns that could tell its period from the others. */
const timeColumns = ({ time }: Attempt, watch: KeyWatch): Column[] =>
  columnsOf(watch).filter((column) => tellsPeriods(time, column));

const inPeriod = ({ time, manifest }: Attempt, column: string, type: string): string =>
  inSpan(time, manifest.calendar.timezone, column, type);

/**
 * A row's fingerprint. It uses only the values, so it still matches after a column is renamed. DuckDB has MD5 built in,
 * which makes it several times faster on a laptop than FARM_FINGERPRINT.
 */
function fingerprint(alias: string, names: string[], salt = ''): string {
  const values = names.map((name) => `TO_JSON_STRING(${alias}.${quoteName(name)})`);
  return `MD5(CONCAT(${quoteString(salt)}, ${values.join(", ',', ")}))`;
}

/** Values that are queried along with the checks. They cost nothing more, since they read the same columns. */
export function keyMeasures(attempt: Attempt, watch: KeyWatch): Measure[] {
  const names = columnsOf(watch).map(({ name }) => name);
  return [
    `CAST(BIT_XOR(CAST(CONCAT('0x', LEFT(TO_HEX(${fingerprint('this', names)}), 15)) AS INT64)) AS STRING)`,
    ...timeColumns(attempt, watch).map(
      ({ name, type }) => `COUNTIF(NOT (${inPeriod(attempt, `this.${quoteName(name)}`, type)}))`,
    ),
  ].map(aggregated);
}

/** The last argument holds the results of `keyMeasures`. */
export async function planKeys(
  attempt: MergeAttempt,
  staged: string,
  watch: KeyWatch,
  [sum, ...outside]: Value[],
): Promise<KeyPlan> {
  const { nonce, manifest, startedAt } = attempt;
  const columns = columnsOf(watch).map(({ name }) => name);
  const digest = String((sum as string | number | null) ?? '');
  const within = timeColumns(attempt, watch).flatMap(({ name }, at) => (Number(outside[at]) === 0 ? name : []));
  // The salt keeps a reader of the staging dataset from testing a guess at a key.
  const stored = within.length === 0 && digest !== '' ? { table: `${staged}_keys`, salt: nonce } : undefined;
  const expiry = timestampLiteral(startedAt + manifest.retentionMs + DAY);
  // For an attempt that left no trace, the best guess is that its rows lay where the new ones do.
  const guess = within.length > 0 && digest !== '' ? [{ columns, within }] : [];
  const changed = watch.earlier.flatMap((one) => (one ? (one.digest === digest ? [] : [one]) : guess));
  return {
    merged: { columns, digest, within, stored },
    withdrawn: changed.length > 0 ? await countWithdrawn(attempt, staged, watch, changed) : undefined,
    keys:
      stored &&
      `CREATE TABLE ${quoteTable(stored.table)} OPTIONS (expiration_timestamp = ${expiry}) AS\n` +
        `SELECT ${fingerprint('this', columns, nonce)} AS fingerprint FROM ${quoteTable(staged)} AS this`,
  };
}

/** The rows that an earlier attempt may have given, and that the new rows would not overwrite. */
async function countWithdrawn(
  attempt: MergeAttempt,
  staged: string,
  watch: KeyWatch,
  traces: Omit<MergedKeys, 'digest'>[],
): Promise<string | undefined> {
  const { ports, action } = attempt;
  const [existing, ...kept] = await Promise.all([
    ports.warehouse.describe(action.target.table),
    ...traces.map(async ({ stored }) => stored && ports.warehouse.describe(stored.table)),
  ]);
  if (!existing) return undefined;
  // The query runs once the table's columns have their new names.
  const { renames, after } = planRenames(action.target, existing.columns, columnsOf(watch));
  const present = (name: string): Column | undefined =>
    columnNamed(after, renames.find(({ from }) => from === name)?.to ?? action.target.renamed?.[name] ?? name);
  const given = traces.map(({ columns, within, stored }, at) => {
    const names = columns.flatMap((name) => present(name)?.name ?? []);
    if (stored && kept[at] && names.length === columns.length)
      return `${fingerprint('target', names, stored.salt)} IN (SELECT fingerprint FROM ${quoteTable(stored.table)})`;
    const times = within.flatMap((name) => present(name) ?? []);
    return times.map(({ name, type }) => inPeriod(attempt, `target.${quoteName(name)}`, type)).join(' AND ') || 'TRUE';
  });
  const compare = ({ name }: Column, operator: string): string =>
    `source.${quoteName(name)} ${operator} target.${quoteName(name)}`;
  const overwrites = [
    ...watch.key.map((column) => compare(column, '=')),
    ...(watch.order ? [`IFNULL(${compare(watch.order, '>=')}, TRUE)`] : []),
  ];
  return [
    `SELECT COUNT(*) FROM ${quoteTable(action.target.table)} AS target`,
    `WHERE ${requiredFilter({ target: action.target, existing })[0] ?? 'TRUE'} AND (${given.join(' OR ')})`,
    `AND NOT EXISTS (SELECT 1 FROM ${quoteTable(staged)} AS source WHERE ${overwrites.join(' AND ')})`,
  ].join('\n');
}

export async function withdrawnStop(attempt: MergeAttempt, watch: KeyWatch, count: number): Promise<Stop> {
  const { ports, ref, action } = attempt;
  const { table } = action.target;
  const lower = watch.order ? `, or gives with a lesser ${watch.order.name}` : '';
  const harm = `${table} has ${counted(count, 'row')} that ${ref.run} gave before and no longer gives${lower}, and a merge never takes a row back`;
  const existing = await ports.warehouse.describe(table);
  if (!existing) return { refusal: harm };
  const keep = `If such rows are to stay, as when the source changes in place, say so once and retry: ${spelt(accept(table, existing, 'withdrawn'))}`;

  // If the key includes the period, these rows overwrote no other run's, so deleting them is enough.
  const period = periodInKey(attempt, watch.key);
  if (period && watch.earlier.every((one) => !one || one.within.includes(period.name))) {
    const rows = `${everyRow(existing)} AND ${inPeriod(attempt, `target.${columnName(period.name)}`, period.type)}`;
    return {
      refusal: `${harm}. Delete the period's rows and retry, with the command that \`noroshi why\` gives. ${keep}`,
      remedy: [['query', `DELETE ${tableName(table)} AS target WHERE ${rows}`], retry(attempt)],
    };
  }
  const advice = `Set the table aside and merge all its periods again, with the command that \`noroshi why\` gives${await expiredNote(attempt)}`;
  const writes = await allWrites(ports, ref.pipeline, table);
  const remedy = [setAside(attempt, table, existing), rebuild(attempt, writes)];
  return { refusal: `${harm}. ${advice}.${refreshAdvice(attempt, writes)} ${keep}`, remedy };
}
