// Reads a job's `checks` and `warn`. Where each one is carried out is settled later, in `linking/checks.ts`.
import { posix } from 'node:path';
import { isWrite } from '../../sql/effects/effect.ts';
import { quotePath, quoteTable } from '../../sql/quote.ts';
import { UserError, type Place } from '../../user-error.ts';
import type { CheckGroup } from '../check-schemas.ts';
import { shownPath, textOf } from '../files.ts';
import type { Checks } from '../manifest.ts';
import { listOf } from '../schemas.ts';
import { type Renamer, type SqlText, templateOf } from '../sql-text.ts';
import type { Locator } from '../validation.ts';
import type { Context, Origin, ParsedJob } from './parsed-job.ts';
import { readSetting, type Setting } from './setting-sql.ts';
import type { ParsedCheck, Use } from './uses.ts';

/** A group of checks, with where it stands among a job's settings. */
export interface PlacedGroup {
  group: CheckGroup;
  path: (string | number)[];
}

interface Query {
  name: string;
  /** The words that follow the count of failing rows in a message. */
  ending: string;
  setting: Setting;
  referenced?: string;
}

const NO_CHECKS = { notNull: [], unique: [], acceptedValues: [], sql: [] };
const isThis = ({ name }: Use): boolean => name.toLowerCase() === 'this';

export function groupsOf({ settings }: Origin): PlacedGroup[] {
  return (['checks', 'warn'] as const).flatMap((key) => {
    const written = settings[key];
    return listOf(written).map((group, at) => ({ group, path: Array.isArray(written) ? [key, at] : [key] }));
  });
}

function tablesWrittenBy({ table, uses }: ParsedJob): string[] {
  if (table !== undefined) return [table];
  return [...new Set(uses.filter((use) => isWrite(use) && use.kind === 'table').map(({ name }) => name))];
}

/** The table that a group checks. Undefined if it names none, and the job does not write exactly one. */
export function checkedTable(job: ParsedJob, { table }: CheckGroup): string | undefined {
  const [only, other] = tablesWrittenBy(job);
  return table?.replaceAll('`', '') ?? (other === undefined ? only : undefined);
}

/** The first 80 characters of the SQL, as the name of an unnamed check. */
function startOf(sql: string): string {
  return sql
    .trim()
    .replace(/\s+/g, ' ')
    .replace(/^(.{80}).+/u, '$1…');
}

function named(written: CheckGroup['sql']): { key: string; name: string; sql: string }[] {
  const hasNames = typeof written === 'object' && !Array.isArray(written);
  return Object.entries(hasNames ? written : listOf(written)).map(([key, sql]) => ({
    key,
    name: hasNames ? key : startOf(sql),
    sql,
  }));
}

function parentOf(written: NonNullable<CheckGroup['references']>[string], place: () => Place): [string, string] {
  const [, table = '', column = ''] =
    typeof written === 'string' ? (/^(.+)\.([^.]+)$/.exec(written) ?? []) : [undefined, written.table, written.column];
  if (table.includes('.')) return [table.replaceAll('`', ''), column.replaceAll('`', '')];
  throw new UserError(
    '`references` takes dataset.table.column. For a field, write {table: dataset.table, column: shop.id}.',
    place(),
  );
}

function queryInFile(path: string, job: ParsedJob, { files }: Context, place: () => Place): string {
  if (!posix.normalize(path).startsWith('tests/')) {
    const problem = "A check's file lies in the pipeline's tests/ folder, where it is no job.";
    throw new UserError(`${problem} Name it as tests/${posix.basename(path)}.`, place());
  }
  const text = textOf(files, path);
  if (text === undefined) throw new UserError(`${shownPath(files, path)} does not exist. Fix the name.`, place());
  job.hasOtherFiles = true;
  return text;
}

function queriesOf({ group, path }: PlacedGroup, job: ParsedJob, context: Context): Query[] {
  const references = Object.entries(group.references ?? {}).map(([column, written]): Query => {
    const at = [...path, 'references', column];
    const [table, key] = parentOf(written, () => job.origin.placeOf(...at));
    const [own, theirs] = [`this.${quotePath(column)}`, `referenced.${quotePath(key)}`];
    const found = `SELECT 1 FROM ${quoteTable(table)} AS referenced WHERE ${theirs} = ${own}`;
    return {
      name: column,
      ending: ` whose ${column} is no ${key} of ${table} (references)`,
      setting: readSetting('', job, context, at, [
        `SELECT * FROM this WHERE ${own} IS NOT NULL AND NOT EXISTS (${found})`,
        '',
      ]),
      referenced: table,
    };
  });
  const conditions = named(group.conditions).map(({ key, name, sql }) => ({
    name,
    ending: ` against the condition ${JSON.stringify(name)}`,
    setting: readSetting(sql, job, context, [...path, 'conditions', key], ['SELECT * FROM this WHERE NOT (', '\n)']),
  }));
  const queries = named(group.sql).map(({ key, name, sql }) => {
    const at = [...path, 'sql', key];
    if (!/^\S+\.sql$/i.test(sql)) return { name, ending: '', setting: readSetting(sql, job, context, at) };
    const text = queryInFile(sql, job, context, () => job.origin.placeOf(...at));
    return { name, ending: '', setting: readSetting(text, job, context, at, undefined, sql) };
  });
  return [...references, ...conditions, ...queries];
}

/** The checks that need no SQL of the user's. Undefined if the group has none. */
function columnChecksOf({ group, path }: PlacedGroup, { placeOf }: Origin): Checks | undefined {
  const { not_null: notNull, unique, accepted_values: accepted = {}, row_count: rows = {} } = group;
  const rowCount = typeof rows === 'number' ? { min: rows, max: rows } : rows;
  if ((rowCount.min ?? 0) > (rowCount.max ?? Infinity)) {
    throw new UserError(
      '`row_count` has a min above its max, so it could never pass. Swap them.',
      placeOf(...path, 'row_count'),
    );
  }
  const checks = {
    notNull: listOf(notNull),
    unique: listOf(unique).map((columns) => listOf(columns)),
    acceptedValues: Object.entries(accepted).map(([column, values]) => ({ column, values })),
    ...(Object.keys(rowCount).length > 0 && { rowCount }),
    sql: [],
  };
  return checks.notNull.length + checks.unique.length + checks.acceptedValues.length > 0 || checks.rowCount
    ? checks
    : undefined;
}

function refuseUnknownTable({ group, path }: PlacedGroup, job: ParsedJob, needsTable: boolean): void {
  const { placeOf } = job.origin;
  const table = checkedTable(job, group);
  if (table === undefined && needsTable) {
    const written = tablesWrittenBy(job);
    const problem =
      written.length > 0 ? `This job writes ${written.join(', ')}` : 'This job shows no table that it writes';
    throw new UserError(
      `${problem}, so say which one to check, as in \`${path[0]}: [{table: ${written[0] ?? 'mart.orders'}, ...}]\`.`,
      placeOf(...path),
    );
  }
  if (table !== undefined && !/^[^.]+(\.[^.]+)+$/.test(table))
    throw new UserError(`\`${table}\` does not name a table. Write dataset.table.`, placeOf(...path, 'table'));
}

function addGroup(placed: PlacedGroup, job: ParsedJob, context: Context): void {
  const { group, path } = placed;
  const warns = path[0] === 'warn';
  const table = checkedTable(job, group);
  const [fixed, queries] = [columnChecksOf(placed, job.origin), queriesOf(placed, job, context)];
  const filter =
    group.where === undefined
      ? undefined
      : readSetting(group.where, job, context, [...path, 'where'], ['SELECT * FROM this WHERE (', '\n)']);
  const settings = [...(filter ? [filter] : []), ...queries.map(({ setting }) => setting)];
  refuseUnknownTable(placed, job, fixed !== undefined || settings.some(({ uses }) => uses.some(isThis)));
  for (const { script } of settings) job.settingScripts.push({ ...script, checkedTable: table });

  const place: Locator = (...keys) => job.origin.placeOf(...path, ...keys);
  const isWritten = table === undefined || tablesWrittenBy(job).includes(table);
  const other: Use[] = isWritten
    ? []
    : [{ name: table, kind: 'table', effect: 'read', scope: undefined, incidental: true, isCheckedTable: true, place }];
  const sqlOf = (name: string, text: SqlText, rename: Renamer): Checks['sql'][number] => ({
    name,
    sql: templateOf(text, rename),
  });

  for (const query of [...(fixed ? [undefined] : []), ...queries]) {
    const check: ParsedCheck = {
      warns,
      table,
      rows: group.rows,
      referenced: query?.referenced,
      place,
      compile: (rename) => ({
        ...(query
          ? {
              ...NO_CHECKS,
              sql: [
                { ...sqlOf(query.name, query.setting.text, rename), ...(query.ending && { ending: query.ending }) },
              ],
            }
          : fixed!),
        ...(filter && { where: sqlOf(startOf(group.where!), filter.text, rename) }),
        ...(warns && { warns }),
        ...(group.tolerate && { tolerate: group.tolerate }),
      }),
    };
    job.checks.push(check);
    const uses = [...other, ...(filter?.uses ?? []), ...(query?.setting.uses ?? [])];
    job.uses.push(...uses.flatMap((use) => (isThis(use) ? [] : { ...use, check })));
  }
}

/** Gives the job its checks, and adds what they read to its uses. */
export function withChecks(job: ParsedJob, context: Context): ParsedJob {
  for (const placed of groupsOf(job.origin)) addGroup(placed, job, context);
  return job;
}
