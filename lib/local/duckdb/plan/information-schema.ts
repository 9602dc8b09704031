import type { TableColumn } from '../../../sql/analysis/catalog.ts';
import { fieldsFrom } from '../../../sql/builtins/signature.ts';
import { refuse } from '../../../sql/error.ts';
import { typeName } from '../../../sql/types.ts';
import type { Datum } from '../../../sql/values/datum.ts';
import { datasetKey, type ColumnEntry, type Defaults, type Entry, type Found } from '../catalog.ts';

interface View {
  /** The leading columns of BigQuery's view. The first three name the project, the dataset and the table. */
  columns: string;
  /** The values after those three. */
  rows(entry: Entry): Datum[][];
  /** It is asked of a region, and lists the whole project. */
  isRegional?: true;
}

const TABLE_NAME = 'table_catalog STRING, table_schema STRING, table_name STRING';

function describeColumn({ name, type, required }: ColumnEntry, i: number): Datum[] {
  const limits = 'limits' in type && type.limits ? `(${type.limits.join(', ')})` : '';
  return [name, BigInt(i + 1), required || type.kind === 'ARRAY' ? 'NO' : 'YES', typeName(type) + limits];
}

const VIEWS: Record<string, View> = {
  TABLES: {
    columns: `${TABLE_NAME}, table_type STRING`,
    rows: ({ kind }) => [[kind === 'TABLE' ? 'BASE TABLE' : 'VIEW']],
  },
  COLUMNS: {
    columns: `${TABLE_NAME}, column_name STRING, ordinal_position INT64, is_nullable STRING, data_type STRING`,
    rows: (entry) => ('columns' in entry ? entry.columns!.map(describeColumn) : []),
  },
  OBJECT_PRIVILEGES: {
    columns:
      'object_catalog STRING, object_schema STRING, object_name STRING, object_type STRING, privilege_type STRING, grantee STRING',
    rows: ({ kind, grants = [] }) => grants.map(({ role, grantee }) => [kind, role, grantee]),
    isRegional: true,
  },
};

/** The project, dataset and name. A dataset is in no dataset. */
function namesOf({ key, entry }: Found): Datum[] {
  const [, project, dataset, table] = /^(.*):([^:.]*)(?:\.([^.]*))?$/.exec(key)!;
  return entry.kind === 'SCHEMA' ? [project!, null, dataset!] : [project!, dataset!, table!];
}

/** `objectsFrom` lists what has a key that starts so. */
export function informationSchema(
  path: string[],
  objectsFrom: (prefix: string) => Found[],
  defaults: Defaults,
): { columns: TableColumn[]; rows: Datum[][] } {
  const view = VIEWS[path.at(-1)!.toUpperCase()];
  const scope = path.slice(0, -2);
  const isRegional = scope.at(-1)?.startsWith('region-') ?? false;
  if (!view || scope.length === 0 || isRegional !== (view.isRegional ?? false)) refuse(path.slice(-3).join('.'));

  const dataset = datasetKey(scope, defaults);
  const objects = objectsFrom(isRegional ? dataset.slice(0, -scope.at(-1)!.length) : `${dataset}.`);
  const rows = objects.flatMap((found) => view.rows(found.entry).map((row) => [...namesOf(found), ...row]));
  return { columns: fieldsFrom(view.columns), rows };
}
