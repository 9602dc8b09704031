import { refuse } from '../../../sql/error.ts';
import type { ColumnDeclaration } from '../tree.ts';
import { INT64, STRING, typeName } from '../../../sql/types.ts';
import { literalRowsSql, type Datum } from '../../../sql/values/datum.ts';
import { newColumn, type Binder, type Found, type Relation } from './scope.ts';

const TABLE_NAME = ['table_catalog', 'table_schema', 'table_name'];

function describeColumn({ name, type, required }: ColumnDeclaration, i: number): Datum[] {
  const limits = 'limits' in type && type.limits ? `(${type.limits.join(', ')})` : '';
  return [name, BigInt(i + 1), required || type.kind === 'ARRAY' ? 'NO' : 'YES', typeName(type) + limits];
}

const VIEWS: Record<string, { names: string[]; rows: (found: Found) => Datum[][] }> = {
  TABLES: { names: ['table_type'], rows: ({ entry }) => [[entry.kind === 'TABLE' ? 'BASE TABLE' : 'VIEW']] },
  COLUMNS: {
    names: ['column_name', 'ordinal_position', 'is_nullable', 'data_type'],
    rows: ({ entry }) => ('columns' in entry ? entry.columns!.map(describeColumn) : []),
  },
};

/** The leading columns of a dataset's TABLES and COLUMNS. */
export function informationSchema(path: string[], binder: Binder): Relation {
  const name = path.at(-1)!.toUpperCase();
  const view = VIEWS[name];
  if (!view || path.length < 3 || path.at(-3)!.startsWith('region-')) refuse(path.slice(-3).join('.'));
  const fields = [...TABLE_NAME, ...view.names].map((field) => ({
    name: field,
    type: field === 'ordinal_position' ? INT64 : STRING,
  }));
  const rows = binder.environment.tablesFrom([...path.slice(0, -2), '']).flatMap((found) => {
    const names = /^(.*):([^:.]*)\.([^.]*)$/.exec(found.key)!.slice(1);
    return view.rows(found).map((row) => [...names, ...row]);
  });
  const columns = fields.map((field) => ({ name: field.name, value: newColumn(binder, field.type) }));
  return {
    sql: literalRowsSql(
      rows,
      columns.map(({ value }) => value),
    ),
    columns,
    order: [],
    isPartial: true,
  };
}
