// Makes a job of a file that holds one SELECT. Its header says how the rows are written.
import { MENTIONS_CLOCK } from '../../sql/effects/clock.ts';
import type { RowChange } from '../../sql/effects/row-changes.ts';
import type { Step } from '../../sql/effects/script.ts';
import type { Span } from '../../sql/syntax/ast.ts';
import { type Place, UserError } from '../../user-error.ts';
import { marksRows } from '../added-columns.ts';
import type { Target, Write } from '../manifest.ts';
import { LAYOUT_KEYS, listOf } from '../schemas.ts';
import { type PlacedScript, type Renamer, type SqlText, templateOf, withEdits } from '../sql-text.ts';
import {
  type Context,
  declaredUses,
  type FileOrigin,
  newJob,
  type Origin,
  type ParsedJob,
  plainUse,
  refuseKeys,
} from './parsed-job.ts';
import { coarserColumn } from './partition-column.ts';
import { readSetting } from './setting-sql.ts';
import { asksIfIncremental, hasTime, prepareFile } from './sql-file.ts';
import { idOfTable, targetOf } from './target.ts';
import { usesOf, viewSource } from './uses.ts';

export const SELECT_KEYS = [
  'table',
  'write',
  'key',
  'order_by',
  'replaces',
  'full_refresh',
  ...LAYOUT_KEYS.filter((key) => key !== 'description'),
];

function writeOf({ settings, placeOf }: FileOrigin): Write {
  const { write = 'table', key, order_by: orderBy } = settings;
  if (write === 'partition' && settings.partition_by === undefined) {
    throw new UserError(
      "`write: partition` replaces the period's rows. Name their time column in `partition_by:`.",
      placeOf('write'),
    );
  }
  if (write === 'overwrite' && settings.partition_by === undefined && settings.replaces === undefined) {
    throw new UserError(
      '`write: overwrite` replaces the partitions that the new rows fall in. Add `partition_by:`, or say which rows go with `replaces:`.',
      placeOf('write'),
    );
  }
  if (write === 'materialized_view') return { mode: 'view', materialized: true };
  if (write !== 'merge' && write !== 'history') return { mode: write };
  if (key === undefined)
    throw new UserError(
      `\`write: ${write}\` needs the columns that identify a row. Add \`key: [id]\`.`,
      placeOf('write'),
    );
  if (write === 'history') return { mode: write, key: listOf(key) };
  return { mode: 'merge', key: listOf(key), ...(orderBy !== undefined && { orderBy }) };
}

function checkSelect(script: PlacedScript, { statement }: Step, origin: FileOrigin, { calendar }: Context): void {
  const { write, partition_by: partition } = origin.settings;
  refuseKeys(
    origin,
    ['reset', 'atomic'],
    'is for scripts. This file is a SELECT, which is written all or nothing. Take the key out.',
  );
  refuseKeys(origin, ['writes'], 'is for scripts and code. A SELECT writes one table, which `table:` can name.');
  if (write === 'history')
    refuseKeys(origin, ['order_by'], 'is for a merge. A history takes one row for each key: pick it with QUALIFY.');
  else if (write !== 'merge')
    refuseKeys(origin, ['key', 'order_by'], 'is for a merge. Add `write: merge`, or take the key out.');
  if (write !== 'overwrite')
    refuseKeys(origin, ['replaces'], 'is for an overwrite. Add `write: overwrite`, or take the key out.');
  if (write === 'view')
    refuseKeys(origin, ['partition_by', 'cluster_by'], 'is for tables, and this is a view. Take the key out.');
  if ((write === 'view' || write === 'materialized_view') && script.statements.length > 1) {
    const problem =
      "A view can't use temporary functions or variables. Create lasting functions, in a file of their own.";
    throw new UserError(problem, script.placeOf(script.statements[0]!));
  }
  if (write !== 'partition' || partition === undefined || statement.kind !== 'query') return;
  if (typeof partition !== 'string' && partition.range) {
    throw new UserError(
      "`write: partition` replaces a period's rows, so `partition_by` must name a column of times. A `range` goes with any other `write`.",
      origin.placeOf('partition_by', 'range'),
    );
  }
  const column = typeof partition === 'string' ? partition.replace(/^\w+\(\s*(\w+).*/, '$1') : partition.column;
  const coarse = coarserColumn(script, column, calendar.period);
  if (coarse) {
    const problem = `The partition column \`${column}\` holds a whole ${coarse.unit}, which is coarser than the pipeline's period, so runs' rows can't be told apart.`;
    throw new UserError(
      `${problem} Partition by a finer column, such as \`@period_start AS period\`.`,
      script.placeOf(coarse.at),
    );
  }
}

function selectAction(
  text: SqlText,
  cut: number,
  end: number,
  write: (rename: Renamer) => Write,
  target: (rename: Renamer) => Target,
): ParsedJob['action'] {
  return (rename, _module, edits) => ({
    kind: 'select',
    preamble: cut === 0 ? [] : templateOf(withEdits(text, edits), rename, 0, cut),
    query: templateOf(withEdits(text, edits), rename, cut, end),
    target: target(rename),
    write: write(rename),
  });
}

const AROUND_CONDITION: [string, string] = ['SELECT * FROM this WHERE (', '\n)'];

/** Parses `replaces`, and adds what it reads to the job's uses. */
function replacedRows(condition: string, job: ParsedJob, context: Context): (rename: Renamer) => Write {
  const { script, uses, text } = readSetting(condition, job, context, ['replaces'], AROUND_CONDITION);
  job.settingScripts.push({ ...script, checkedTable: job.table });
  job.uses.push(...uses.filter(({ name }) => name !== 'this'));
  job.usesTime ||= hasTime(text);
  const [from, to] = [AROUND_CONDITION[0].length, text.sql.length - AROUND_CONDITION[1].length];
  return (rename) => ({ mode: 'overwrite', replaces: templateOf(text, rename, from, to) });
}

/** A run may replace rows that a later run wrote, so the later runs must be repeated after it. */
const OVERWRITES: RowChange = { effect: 'change', mayEmpty: false, outcome: 'overwrites', isTimed: true };

export function selectJob(script: PlacedScript, origin: FileOrigin, context: Context): ParsedJob {
  const { table } = origin;
  const query = script.steps.at(-1)!;
  const place = placeOfKey(origin, 'table');
  origin.id = idOfTable(table, place);
  checkSelect(script, query, origin, context);
  const write = writeOf(origin);
  const view = write.mode === 'view';
  const job = newJob(origin, view ? 'view' : 'select');
  const text = prepareFile(script, job, context, !view);
  job.uses = usesOf(script).uses.concat(declaredUses(origin));
  if (view) {
    const body = { uses: job.uses.slice(), dynamic: false, mentionsClock: MENTIONS_CLOCK.test(script.sql) };
    job.definitions.push({ name: table, kind: 'view', ...body, source: () => viewSource(script) });
  }
  const target = targetOf(table, origin.settings, job);
  const effect = view ? 'define' : write.mode === 'table' ? 'replace' : 'change';
  const overwrites = write.mode === 'overwrite';
  job.uses = job.uses.concat({ ...plainUse(table, effect, place), ...(overwrites && { change: OVERWRITES }) });
  job.usesTime = hasTime(text);
  const { replaces } = origin.settings;
  const writeAs = replaces === undefined ? () => write : replacedRows(replaces, job, context);
  // A repeat replaces the run's own rows, so it is safe even if the SELECT reads other runs' rows.
  if (write.mode === 'partition' || marksRows(write.mode)) job.repeatable ??= true;
  // Runs take turns where their order matters, and so that a first build never overlaps with another run.
  job.serial =
    (write.mode === 'merge' && write.orderBy === undefined) ||
    write.mode === 'history' ||
    overwrites ||
    asksIfIncremental(script);
  job.action = selectAction(text, query.statement.start, query.statement.end, writeAs, target);
  // Nothing after the query is sent, so a second semicolon there does no harm.
  const isSent = ({ start }: Span): boolean => start <= query.statement.end || script.sql[start] !== ';';
  job.script = script.errors.every(isSent) ? script : { ...script, errors: script.errors.filter(isSent) };
  return job;
}

function placeOfKey({ placeOf }: Origin, key: string): () => Place {
  return () => placeOf(key);
}
