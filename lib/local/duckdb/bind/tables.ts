import {
  displayName,
  ingestionUnit,
  PARTITION_DATE,
  PARTITION_TIME,
  physicalName,
  storedColumns,
  type TableEntry,
} from '../catalog.ts';
import { fail, refuse } from '../../../sql/error.ts';
import { DATE, sameName, sameType, STRING, TIMESTAMP, withoutLimits } from '../../../sql/types.ts';
import { identifierSql, literalSql } from '../../../sql/values/datum.ts';
import { informationSchema } from './information-schema.ts';
import { openView } from './routines.ts';
import { isTable, newColumn, type Binder, type Column, type Found, type Relation } from './scope.ts';

export type TableRelation = Relation & { pseudocolumns?: Column[] };

const columnsOf = (binder: Binder, declared: TableEntry['columns']): Column[] =>
  declared.map(({ name, type }) => ({ name, value: newColumn(binder, withoutLimits(type)) }));

/** The schema is that of the table created last, as in BigQuery. */
function openWildcard(path: string[], binder: Binder): TableRelation {
  const prefix = path.at(-1)!.slice(0, -1);
  const matches = binder.environment.tablesFrom([...path.slice(0, -1), prefix]);
  if (matches.length === 0) fail(`Not found: Table ${path.join('.')}, which does not match any table`);
  if (!matches.every(isTable)) fail(`Views cannot be queried through prefix: ${path.join('.')}`);
  const columns = columnsOf(
    binder,
    matches.reduce((a, b) => (b.entry.createdAt >= a.entry.createdAt ? b : a)).entry.columns,
  );
  const suffix = newColumn(binder, STRING);
  const selects = matches.map(({ key, entry }) => {
    const list = columns.map(({ name, value }) => {
      const column = entry.columns.find((candidate) => sameName(candidate.name, name));
      if (column && !sameType(column.type, value.type))
        refuse(`A wildcard over tables that differ in the type of ${name}, as ${displayName(key)} does,`);
      return `${column ? identifierSql(column.name) : literalSql(null, value.type)} AS ${value.sql}`;
    });
    const rest = key.slice(key.lastIndexOf('.') + 1 + prefix.length);
    return `SELECT ${list.join(', ')}, ${literalSql(rest, STRING)} AS ${suffix.sql} FROM ${physicalName(key)}`;
  });
  return {
    sql: selects.join(' UNION ALL '),
    columns,
    order: [],
    pseudocolumns: [{ name: '_TABLE_SUFFIX', value: suffix }],
  };
}

/** Those of a table whose stored `_PARTITIONTIME`, if it has one, is `time`. */
export function partitionColumns(entry: TableEntry, time: string): Column[] {
  const unit = ingestionUnit(entry);
  const columns = [
    { name: PARTITION_TIME, value: { sql: time, type: TIMESTAMP } },
    { name: PARTITION_DATE, value: { sql: `${time}::DATE`, type: DATE } },
  ];
  return unit ? columns.slice(0, unit === 'day' ? 2 : 1) : [];
}

export function openFound(found: Found, binder: Binder): TableRelation {
  if (!isTable(found)) return openView(found, binder);
  const stored = columnsOf(binder, storedColumns(found.entry));
  const list = stored.map(({ name, value }) => `t.${identifierSql(name!)} AS ${value.sql}`);
  return {
    sql: `SELECT ${list.join(', ')} FROM ${physicalName(found.key)} t`,
    columns: stored.slice(0, found.entry.columns.length),
    order: [],
    pseudocolumns: partitionColumns(found.entry, stored.at(-1)!.value.sql),
  };
}

export function openTable(path: string[], binder: Binder): TableRelation {
  if (sameName(path.at(-2), 'INFORMATION_SCHEMA')) return informationSchema(path, binder);
  if (/^__\w+__$|\$/.test(path.at(-1)!)) refuse(`The table ${path.at(-1)}`);
  return path.at(-1)!.endsWith('*') ? openWildcard(path, binder) : openFound(binder.environment.table(path), binder);
}
