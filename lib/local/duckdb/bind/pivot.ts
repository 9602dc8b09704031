import { fail, refuse } from '../../../sql/error.ts';
import { AGGREGATES } from '../functions/index.ts';
import type { Expr, Pivot, Unpivot } from '../tree.ts';
import { arrayOf, sameType, STRING, typeName } from '../../../sql/types.ts';
import { convert } from '../../../sql/values/convert.ts';
import { bindAggregate } from './aggregates.ts';
import { arrayFrom } from '../emit/cast.ts';
import { coerce, unify } from './coerce.ts';
import { bindExpr, type Column, type Relation, type Scope } from './scope.ts';
import { findColumn, scopeOver, type Source } from './source.ts';
import { Stage } from './stage.ts';
import { constant, fieldAt, isVolatile, structFrom, type Typed } from '../emit/fragment.ts';

function nameOfValue({ value, type }: Typed): string {
  if (value === null) return 'NULL';
  if (value === undefined || !/^(STRING|BOOL|INT64|NUMERIC|BIGNUMERIC|DATE)$/.test(type.kind))
    fail('This PIVOT value needs an alias');
  const text = convert(value, type.kind as 'STRING', 'STRING') as string;
  if (type.kind === 'STRING' || type.kind === 'BOOL') return type.kind === 'BOOL' ? text.toUpperCase() : text;
  return type.kind === 'DATE'
    ? `_${text.replaceAll('-', '_')}`
    : `_${text}`.replace('_-', 'minus_').replace('.', '_point_');
}

/** Groups by every column that the PIVOT does not mention. */
export function pivotQuery(pivot: Pivot, source: Source, outer: Scope): Relation {
  const scope = scopeOver(source, outer);
  const [stage, output] = [new Stage(outer.binder), new Stage(outer.binder)];
  const subject = stage.add(bindExpr(pivot.column, scope));
  const cells = pivot.values.flatMap(({ value: expr, alias }) => {
    const value = bindExpr(expr, outer);
    const filter = `${subject.sql} IS NOT DISTINCT FROM ${coerce(value, subject.type, 'PIVOT value').sql}`;
    const complete = (sql: string, also = 'true'): string => `${sql} FILTER (${filter} AND ${also})`;
    const suffix = alias ?? nameOfValue(value);
    return pivot.aggregates.map(({ value: call, alias: prefix }) => {
      if (call.kind !== 'call' || !AGGREGATES.has(call.name.toUpperCase()))
        fail('PIVOT expression must be an aggregate function call');
      if (!prefix && pivot.aggregates.length > 1) fail('Each of several PIVOT expressions needs an alias');
      const name = prefix ? `${prefix}${!alias && suffix.startsWith('_') ? '' : '_'}${suffix}` : suffix;
      return { name, value: bindAggregate(call, { scope, stage, order: source.order, complete }) };
    });
  });
  const used = stage.list.join();
  if (isVolatile(used)) refuse('A random value in PIVOT');
  const keys = source.columns.filter(({ value }) => !used.includes(value.sql));
  const columns = [...keys, ...cells].map(({ name, value }) => ({ name, value: output.add(value, true) }));
  const groupBy = keys.map((_, i) => i + 1).join(', ') || '()';
  return {
    sql: `SELECT ${output.list.join(', ')} FROM ${stage.over(source.sql)} GROUP BY ${groupBy}`,
    columns,
    order: [],
  };
}

export function bindUnpivot(unpivot: Unpivot, source: Source, scope: Scope): Relation {
  const { valueNames, groups } = unpivot;
  const find = (name: string): Column => findColumn(source.columns, name) ?? fail(`Unrecognized name: ${name}`);
  const labelOf = (label: Expr | undefined, names: string[]): Typed =>
    label ? bindExpr(label, scope) : constant(names.join('_'), STRING);
  const labels = unify(
    groups.map(({ label, columns }) => labelOf(label, columns)),
    'UNPIVOT labels',
  );
  const rows = groups.map(({ columns }, i) => {
    if (columns.length !== valueNames.length)
      fail('Each group in UNPIVOT must have as many columns as there are value columns');
    return structFrom([...columns.map(find), { name: unpivot.labelName, value: labels[i]! }]);
  });
  const { type } = rows[0]!;
  const odd = rows.find((row) => !sameType(row.type, type));
  if (odd) fail(`The columns in UNPIVOT must have one type: ${typeName(type)} differs from ${typeName(odd.type)}`);
  const [inner, output] = [new Stage(scope.binder), new Stage(scope.binder)];
  const row = inner.add({ sql: `unnest(${arrayFrom(rows, arrayOf(type)).sql})`, type });
  const position = inner.add({ sql: `unnest(range(${rows.length}))`, type: { kind: 'INT64' } });
  const folded = new Set(groups.flatMap(({ columns }) => columns.map(find)));
  const added = [...valueNames, unpivot.labelName].map((name, i) => ({ name, value: fieldAt(row, i) }));
  const columns = [...source.columns.filter((column) => !folded.has(column)), ...added].map(({ name, value }) => ({
    name,
    value: output.add(value, true),
  }));
  const order =
    source.order.length > 0
      ? [...source.order, { value: position }].map((key) => ({ ...key, value: output.add(key.value, true) }))
      : [];
  const where = unpivot.includeNulls
    ? 'true'
    : valueNames.map((_, i) => `${fieldAt(row, i).sql} IS NOT NULL`).join(' OR ');
  return { sql: `SELECT ${output.list.join(', ')} FROM ${inner.over(source.sql)} WHERE ${where}`, columns, order };
}
