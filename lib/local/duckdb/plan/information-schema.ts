import type { TableColumn } from '../../../sql/analysis/catalog.ts';
import { fieldsFrom } from '../../../sql/builtins/signature.ts';
import { refuse } from '../../../sql/error.ts';
import { typeName } from '../../../sql/types.ts';
import type { Datum } from '../../../sql/values/datum.ts';
import { datasetKey, partitionColumn, physicalName, type Defaults, type Entry, type Found } from '../catalog.ts';
import { refusalSql } from '../fragments/errors.ts';
import { definitionOf } from '../parse.ts';
import { identifierSql, literalRowsSql, stringSql } from '../storage.ts';

// The views of INFORMATION_SCHEMA, with those of their columns that mean something here.

interface View {
  /** The first three name the project, the dataset and the table. */
  columns: string;
  /** The values after those three. */
  rows?(entry: Entry): Datum[][];
  /** Or a query for them, where they depend on the table's rows. */
  query?(found: Found): string | undefined;
  /** It is asked of a region, and lists the whole project. */
  isRegional?: true;
}

const TABLE_NAME = 'table_catalog STRING, table_schema STRING, table_name STRING';

const yesOrNo = (holds: boolean): string => (holds ? 'YES' : 'NO');

function describeTable(entry: Entry): Datum[][] {
  const type = entry.kind !== 'TABLE' ? 'VIEW' : entry.isSnapshot ? 'SNAPSHOT' : 'BASE TABLE';
  return [[type, yesOrNo(type === 'BASE TABLE'), 'NO']];
}

function describeColumns(entry: Entry): Datum[][] {
  const partitioning = entry.kind === 'TABLE' ? partitionColumn(entry) : undefined;
  return ('columns' in entry ? entry.columns! : []).map(({ name, type, required }, i) => {
    const limits = 'limits' in type && type.limits ? `(${type.limits.join(', ')})` : '';
    const isNullable = !required && type.kind !== 'ARRAY';
    return [name, BigInt(i + 1), yesOrNo(isNullable), typeName(type) + limits, yesOrNo(name === partitioning)];
  });
}

function describeView(entry: Entry): Datum[][] {
  if (entry.kind !== 'VIEW') return [];
  const { source, statements } = definitionOf(entry);
  const [view] = statements;
  return view?.kind === 'create view' && !view.materialized ? [[source.textOf(view.query!), 'YES']] : [];
}

const PARTITION_IDS: Record<string, string> = { hour: '%Y%m%d%H', day: '%Y%m%d', month: '%Y%m', year: '%Y' };

function partitionsSql({ key, entry }: Found): string | undefined {
  if (entry.kind !== 'TABLE') return undefined;
  const column = partitionColumn(entry);
  if (!column) return `SELECT NULL::VARCHAR, count(*), 'ACTIVE' FROM ${physicalName(key)}`;

  const format = PARTITION_IDS[entry.layout.slice(0, entry.layout.indexOf('('))];
  const value = identifierSql(column);
  const id = format
    ? `CASE WHEN ${value} IS NULL THEN '__NULL__' WHEN year(${value}) BETWEEN 1960 AND 2159 THEN strftime(${value}, '${format}') ELSE '__UNPARTITIONED__' END`
    : `CASE WHEN ${value} IS NULL THEN '__NULL__' ELSE ${refusalSql('INFORMATION_SCHEMA.PARTITIONS of a table that is partitioned by range')} END`;
  return `SELECT ${id}, count(*), 'ACTIVE' FROM ${physicalName(key)} GROUP BY 1`;
}

const VIEWS: Record<string, View> = {
  TABLES: {
    columns: `${TABLE_NAME}, table_type STRING, is_insertable_into STRING, is_typed STRING`,
    rows: describeTable,
  },
  COLUMNS: {
    columns: `${TABLE_NAME}, column_name STRING, ordinal_position INT64, is_nullable STRING, data_type STRING, is_partitioning_column STRING`,
    rows: describeColumns,
  },
  VIEWS: { columns: `${TABLE_NAME}, view_definition STRING, use_standard_sql STRING`, rows: describeView },
  PARTITIONS: {
    columns: `${TABLE_NAME}, partition_id STRING, total_rows INT64, storage_tier STRING`,
    query: partitionsSql,
  },
  OBJECT_PRIVILEGES: {
    columns:
      'object_catalog STRING, object_schema STRING, object_name STRING, object_type STRING, privilege_type STRING, grantee STRING',
    rows: ({ kind, grants = [] }) => grants.map(({ role, grantee }) => [kind, role, grantee]),
    isRegional: true,
  },
};

/** The project, dataset and name. A dataset is in no dataset. */
function namesOf({ key, entry }: Found): (string | null)[] {
  const [, project, dataset, table] = /^(.*):([^:.]*)(?:\.([^.]*))?$/.exec(key)!;
  return entry.kind === 'SCHEMA' ? [project!, null, dataset!] : [project!, dataset!, table!];
}

/** The view's columns, and DuckDB's query for them. `objectsFrom` lists what has a key that starts so. */
export function informationSchema(
  path: string[],
  objectsFrom: (prefix: string) => Found[],
  defaults: Defaults,
): { columns: TableColumn[]; query: string } {
  const view = VIEWS[path.at(-1)!.toUpperCase()];
  const scope = path.slice(0, -2);
  const isRegional = scope.at(-1)?.startsWith('region-') ?? false;
  if (!view || scope.length === 0 || isRegional !== (view.isRegional ?? false)) refuse(path.slice(-3).join('.'));

  const dataset = datasetKey(scope, defaults);
  const objects = objectsFrom(isRegional ? dataset.slice(0, -scope.at(-1)!.length) : `${dataset}.`);
  const columns = fieldsFrom(view.columns);
  const rows = objects.flatMap((found) => view.rows?.(found.entry).map((row) => [...namesOf(found), ...row]) ?? []);
  const queries = objects.flatMap((found) => {
    const query = view.query?.(found);
    return query
      ? `SELECT ${namesOf(found)
          .map((name) => stringSql(name!))
          .join(', ')}, * FROM (${query})`
      : [];
  });
  const known = literalRowsSql(
    rows,
    columns.map(({ name, type }) => ({ sql: name, type })),
  );
  return { columns, query: [known, ...queries].join(' UNION ALL ') };
}
