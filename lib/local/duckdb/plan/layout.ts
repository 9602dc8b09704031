import { PARTITION_DATE, PARTITION_TIME } from '../catalog.ts';
import { fail } from '../../../sql/error.ts';
import type { ColumnDeclaration, Expr, StatementOf } from '../tree.ts';
import { DATE, sameName, TIMESTAMP, typeName, type Type } from '../../../sql/types.ts';

const MAX_CLUSTERED = 4;
const UNCLUSTERABLE = ['FLOAT64', 'BYTES', 'JSON', 'ARRAY', 'STRUCT', 'INTERVAL', 'TIME'];
const MOMENTS = ['DATE', 'DATETIME', 'TIMESTAMP'];
const PSEUDOCOLUMNS = [
  { name: PARTITION_DATE, type: DATE },
  { name: PARTITION_TIME, type: TIMESTAMP },
];
/** The types that a partitioning column may have, by the function around it. */
const PARTITIONINGS: Record<string, string[]> = {
  '': ['DATE'],
  DATE: ['DATETIME', 'TIMESTAMP'],
  DATE_TRUNC: MOMENTS,
  DATETIME_TRUNC: MOMENTS,
  TIMESTAMP_TRUNC: MOMENTS,
  RANGE_BUCKET: ['INT64'],
};

function typeOf(name: string, columns: ColumnDeclaration[]): Type {
  return columns.find((column) => sameName(column.name, name))?.type ?? fail(`Unrecognized name: ${name}`);
}

function partitioningOf(expr: Expr, columns: ColumnDeclaration[]): string {
  const [form, column, unit] = expr.kind === 'call' ? [expr.name.toUpperCase(), ...expr.args] : ['', expr];
  if (
    column?.kind !== 'name' ||
    !PARTITIONINGS[form]?.includes(typeOf(column.name, [...columns, ...PSEUDOCOLUMNS]).kind)
  ) {
    fail(
      'PARTITION BY must be a DATE column, DATE(column), a truncation of a date or time column, or RANGE_BUCKET(column, ...)',
    );
  }
  if (form === 'RANGE_BUCKET') return `range(${column.name})`;
  return `${unit?.kind === 'name' ? unit.name : 'day'}(${column.name})`;
}

function clusteringOf(names: string[], columns: ColumnDeclaration[]): string {
  if (names.length > MAX_CLUSTERED) fail(`A table can be clustered by at most ${MAX_CLUSTERED} columns`);
  for (const name of names) {
    const type = typeOf(name, columns);
    if (UNCLUSTERABLE.includes(type.kind))
      fail(`CLUSTER BY ${name} has type ${typeName(type)}, which cannot be clustered`);
  }
  return `clustering(${names.join(', ')})`;
}

/** Such as `day(sold_on) clustering(shop, item)`, or `none`. */
export function layoutOf(
  { partitionBy, clusterBy }: StatementOf<'create table'>,
  columns: ColumnDeclaration[],
): string {
  const parts = [partitionBy && partitioningOf(partitionBy, columns), clusterBy && clusteringOf(clusterBy, columns)];
  return parts.filter(Boolean).join(' ').toLowerCase() || 'none';
}
