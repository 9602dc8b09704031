import { fail } from '../../../sql/error.ts';
import { contains, isOrderable, typeName, type Type } from '../../../sql/types.ts';
import { fieldAt, share, type Typed } from './fragment.ts';

const mayBeNaN = ({ type, value }: Typed): boolean =>
  type.kind === 'FLOAT64' && (value === undefined || Number.isNaN(value));

/** DuckDB's NaN equals itself and exceeds all else; GoogleSQL's does neither. `b <> b` keeps a NULL result NULL. */
const withoutNaN = (a: Typed, operator: string, b: Typed): string =>
  share([a, b], (x, y) => `(${x.sql} ${operator} ${y.sql} AND (NOT isnan(${x.sql}) OR ${y.sql} <> ${y.sql}))`);

export function checkEquatable(type: Type): void {
  if (contains(type, 'ARRAY', 'JSON')) fail(`Equality is not defined for arguments of type ${typeName(type)}`);
}

/** DuckDB's own `=` and IN give the same answers for it. */
export const hasPlainEquality = (type: Type): boolean => !contains(type, 'STRUCT', 'FLOAT64');

export function equalSql(a: Typed, b: Typed): string {
  const { type } = a;
  checkEquatable(type);
  if (type.kind !== 'STRUCT' || type.fields.length === 0)
    return mayBeNaN(a) && mayBeNaN(b) ? withoutNaN(a, '=', b) : `(${a.sql} = ${b.sql})`;
  return share(
    [a, b],
    (x, y) => `(${type.fields.map((_, i) => equalSql(fieldAt(x, i), fieldAt(y, i))).join(' AND ')})`,
  );
}

export function greaterSql(a: Typed, operator: '>' | '>=', b: Typed): string {
  if (!isOrderable(a.type)) fail(`Ordering is not defined for arguments of type ${typeName(a.type)}`);
  return mayBeNaN(a) ? withoutNaN(a, operator, b) : `(${a.sql} ${operator} ${b.sql})`;
}
