import { fail, refuse } from '../../../sql/error.ts';
import { sameName } from '../../../sql/types.ts';
import { plain, type Column, type Grouping, type Scope, type SortKey } from './scope.ts';
import type { TableRelation } from './tables.ts';
import { fieldAt, structFrom, type Typed } from '../emit/fragment.ts';

/** A table's alias, which stands for its row. */
interface Range {
  name: string;
  row: Typed;
  pseudocolumns?: Column[];
}

/** A FROM clause, or a part of one. */
export interface Source {
  sql: string;
  /** What `*` expands to. */
  columns: Column[];
  pseudocolumns: Column[];
  ranges: Range[];
  order: SortKey[];
  isPartial?: boolean;
}

/** Of a SELECT with no FROM. */
export const NO_COLUMNS = { columns: [], pseudocolumns: [], ranges: [], order: [] } satisfies Omit<Source, 'sql'>;

export function fieldsOf(struct: Typed): Column[] {
  return struct.type.kind === 'STRUCT'
    ? struct.type.fields.map(({ name }, i) => ({ name, value: fieldAt(struct, i) }))
    : [];
}

export function sourceOf(relation: TableRelation, alias: string | undefined): Source {
  const { order, isPartial, pseudocolumns = [] } = relation;
  let columns: Column[] = relation.columns.map(({ name, value }) => ({ name, value }));
  const row = relation.isValueTable ? columns[0]!.value : structFrom(columns);
  if (relation.isValueTable) columns = row.type.kind === 'STRUCT' ? fieldsOf(row) : [{ name: alias, value: row }];
  const ranges = alias ? [{ name: alias, row, pseudocolumns }] : [];
  return { sql: `(${relation.sql})`, columns, pseudocolumns, ranges, order, isPartial };
}

export function findColumn(columns: Column[], name: string): Column | undefined {
  const matches = columns.filter((column) => sameName(column.name, name));
  return matches.length > 1 ? fail(`Column name ${name} is ambiguous`) : matches[0];
}

/** An alias hides a column of the same name, and both hide the names outside. */
export function scopeOver(source: Omit<Source, 'sql'>, outer: Scope, grouping?: Grouping): Scope {
  const resolve: Scope['resolve'] = (name, isQualifier) => {
    const range = source.ranges.find((candidate) => sameName(candidate.name, name));
    if (range && isQualifier && range.pseudocolumns?.length) {
      return { value: structFrom([...fieldsOf(range.row), ...range.pseudocolumns]), grouping };
    }
    const value = range?.row ?? (findColumn(source.columns, name) ?? findColumn(source.pseudocolumns, name))?.value;
    const found = value ? { value, grouping } : outer.resolve(name, isQualifier);
    return found ?? (source.isPartial && !isQualifier ? refuse(`The column ${name} of INFORMATION_SCHEMA`) : undefined);
  };
  return { ...plain(outer), resolve, grouping };
}
