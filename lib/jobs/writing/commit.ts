// Plans the checks and the SQL that take staged rows into their table. `staged.ts` carries the plan out.
import type { Target } from '../../compiler/manifest.ts';
import type { Column, TableInfo } from '../../ports/warehouse.ts';
import { quoteName, quoteString, quoteTable } from '../../sql/quote.ts';
import { timestampLiteral } from '../../sql/template.ts';
import type { RunTime } from '../../time/calendar.ts';
import { HOUR } from '../../time/duration.ts';
import { declaredChecks, newColumn, repeatedValues, rowsWhere, type Check } from './checks.ts';
import {
  columnDefinition,
  columnNamed,
  descriptionUpdates,
  layoutClauses,
  replaceTableAs,
  replaceViewAs,
} from './layout.ts';

/** Which of the table's rows the new ones take the place of. */
export type Placement =
  | { mode: 'table' | 'partition' }
  | { mode: 'view'; query: string }
  | { mode: 'merge'; key: string[]; orderBy?: string }
  /** The rows of `target` for which a condition holds. */
  | { mode: 'rows'; where: string };

export interface Commit {
  target: Target;
  placement: Placement;
  time: RunTime;
  timezone: string;
  /** The table that holds the new rows, and its columns. */
  staged: string;
  columns: Column[];
  existing: TableInfo | undefined;
}

export interface CommitPlan {
  checks: Check[];
  /** Changes of the schema, which lose no data and can be repeated. */
  prepare?: string;
  /** One statement, so that it happens whole or not at all. */
  commit: string;
}

/** How staged rows reach their table, or why they must not. */
export function planCommit(write: Commit): CommitPlan | { refusal: string } {
  const { target, placement, staged, columns, existing } = write;
  const replacesWhole = placement.mode === 'view' || (placement.mode === 'table' && !existing?.protected);
  const refusal = unknownColumn(write) ?? badPartitionColumn(write) ?? (replacesWhole ? undefined : schemaClash(write));
  if (refusal !== undefined) return { refusal };

  const checks = [...placementChecks(write), ...declaredChecks(target.checks, write.time)];
  if (placement.mode === 'view') return { checks, commit: replaceViewAs(target, columns) + placement.query };
  if (replacesWhole) return { checks, commit: `${replaceTableAs(target, columns)}SELECT * FROM ${quoteTable(staged)}` };
  return { checks, prepare: schemaChanges(write).join(';\n') || undefined, commit: mergeStatement(write) };
}

function unknownColumn({ target, placement, columns }: Commit): string | undefined {
  const { partitionBy, clusterBy = [], checks, columnDescriptions = {} } = target;
  const named: Record<string, (string | undefined)[]> = {
    partition_by: [partitionBy?.column],
    cluster_by: clusterBy,
    'a description': Object.keys(columnDescriptions),
    'the merge': placement.mode === 'merge' ? [...placement.key, placement.orderBy] : [],
    'a check': checks
      ? [...checks.notNull, ...checks.unique.flat(), ...checks.acceptedValues.map(({ column }) => column)]
      : [],
  };
  for (const [setting, names] of Object.entries(named)) {
    const missing = names.find((name) => name !== undefined && !columnNamed(columns, name));
    if (missing)
      return `${setting} names the column ${missing}, but the columns are ${columns.map(({ name }) => name).join(', ')}`;
  }
  return undefined;
}

const SHORTEST_DAY_MS = 23 * HOUR;

function badPartitionColumn({ target, placement, columns, time }: Commit): string | undefined {
  const column = target.partitionBy && columnNamed(columns, target.partitionBy.column);
  if (!column) return undefined;
  if (!['DATE', 'DATETIME', 'TIMESTAMP'].includes(column.type)) {
    return `the partition column ${column.name} is ${column.type}; cast it to DATE, DATETIME or TIMESTAMP`;
  }
  if (placement.mode === 'partition' && column.type === 'DATE' && time.end - time.start < SHORTEST_DAY_MS) {
    return `the partition column ${column.name} is a DATE, so this run would replace other runs' rows; partition by a TIMESTAMP`;
  }
  return undefined;
}

function schemaClash({ target, placement, columns, existing }: Commit): string | undefined {
  if (existing?.kind === 'view') return `${target.table} is a view; drop it, or write to another table`;
  const plain = (type: string): string => type.replace(/[\s`]/g, '').toUpperCase();
  for (const { name, type } of columns) {
    const old = columnNamed(existing?.columns ?? [], name);
    if (!old || plain(old.type) === plain(type)) continue;
    const kept =
      placement.mode === 'table' ? ', and replacing the table would drop its row policies or policy tags' : '';
    return `the column ${name} is now ${type}, but it is ${old.type} in ${target.table}${kept}; cast it, or change the table first`;
  }
  return undefined;
}

function placementChecks(write: Commit): Check[] {
  const { placement, target, time } = write;
  if (placement.mode === 'partition') {
    const outside = `(${periodCondition(write, 'this')}) IS NOT TRUE`;
    return [rowsWhere(outside, `whose ${target.partitionBy?.column} lies outside the period of ${time.id}`)];
  }
  if (placement.mode !== 'merge') return [];
  const { key, orderBy } = placement;
  const needed = orderBy === undefined ? key : [...key, orderBy];
  return [
    ...needed.map((column) => rowsWhere(`${newColumn(column)} IS NULL`, `with no ${column}, which the merge needs`)),
    repeatedValues(needed, ', of which the merge could take either row'),
  ];
}

function periodCondition({ target, columns, time, timezone }: Commit, alias: string): string {
  const name = target.partitionBy?.column ?? '';
  const type = columnNamed(columns, name)?.type;
  const bound = (instant: number): string =>
    type === 'TIMESTAMP'
      ? timestampLiteral(instant)
      : `${type}(${timestampLiteral(instant)}, ${quoteString(timezone)})`;
  const column = `${alias}.${quoteName(name)}`;
  return `${column} >= ${bound(time.start)} AND ${column} < ${bound(time.end)}`;
}

function schemaChanges({ target, columns, existing }: Commit): string[] {
  const table = quoteTable(target.table);
  const define = (column: Column): string => columnDefinition(target, column);
  if (!existing)
    return [`CREATE TABLE IF NOT EXISTS ${table} (${columns.map(define).join(', ')})${layoutClauses(target, columns)}`];
  const added = columns.filter(({ name }) => !columnNamed(existing.columns, name));
  const additions = added.map((column) => `ADD COLUMN IF NOT EXISTS ${define(column)}`);
  return [
    ...(added.length > 0 ? [`ALTER TABLE ${table} ${additions.join(', ')}`] : []),
    ...descriptionUpdates(target, existing),
  ];
}

/** DML keeps the table's row policies and policy tags, and fails if they hide any of its rows from us. */
function mergeStatement(write: Commit): string {
  const { target, placement, staged, columns, existing } = write;
  const filter = existing?.requiredFilter === undefined ? [] : [anyPartition(existing.requiredFilter)];
  const names = columns.map(({ name }) => quoteName(name));
  const merge = `MERGE ${quoteTable(target.table)} AS target`;
  const insert = `WHEN NOT MATCHED THEN INSERT (${names.join(', ')}) VALUES (${names.map((name) => `source.${name}`).join(', ')})`;
  if (placement.mode !== 'merge') {
    const where =
      placement.mode === 'partition'
        ? [periodCondition(write, 'target')]
        : [...(placement.mode === 'rows' ? [placement.where] : []), ...filter];
    const remove = `${['WHEN NOT MATCHED BY SOURCE', ...where].join(' AND ')} THEN DELETE`;
    return [merge, `USING ${quoteTable(staged)} AS source ON FALSE`, remove, insert].join('\n');
  }

  const key = placement.key.map(quoteName);
  const order = placement.orderBy === undefined ? undefined : quoteName(placement.orderBy);
  const newest = `QUALIFY ROW_NUMBER() OVER (PARTITION BY ${key.join(', ')} ORDER BY ${order} DESC) = 1`;
  const source = order ? `(SELECT * FROM ${quoteTable(staged)} WHERE TRUE ${newest})` : quoteTable(staged);
  const isNewer = order ? ` AND (target.${order} IS NULL OR source.${order} >= target.${order})` : '';
  // Unqualified, a column named `target` would mean the whole row.
  const paired = (name: string): string => `target.${name} = source.${name}`;
  return [
    merge,
    `USING ${source} AS source ON ${[...key.map(paired), ...filter].join(' AND ')}`,
    `WHEN MATCHED${isNewer} THEN UPDATE SET ${names.map(paired).join(', ')}`,
    insert,
  ].join('\n');
}

/** Holds for every row of `target`, and satisfies `require_partition_filter`. */
export function anyPartition(column: string): string {
  const name = `target.${quoteName(column)}`;
  return `(${name} IS NULL OR ${name} IS NOT NULL)`;
}
