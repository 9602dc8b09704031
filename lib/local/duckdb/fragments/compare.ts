import { contains, type Type } from '../../../sql/types.ts';
import { fieldAt, share, type Fragment } from './fragment.ts';

const mayBeNaN = ({ type, value }: Fragment): boolean =>
  type.kind === 'FLOAT64' && (value === undefined || Number.isNaN(value));

/** DuckDB's NaN equals itself and exceeds all else; GoogleSQL's does neither. `b <> b` keeps a NULL result NULL. */
const compareNumbers = (a: Fragment, operator: string, b: Fragment): string =>
  share([a, b], (x, y) => `(${x.sql} ${operator} ${y.sql} AND (NOT isnan(${x.sql}) OR ${y.sql} <> ${y.sql}))`);

/** DuckDB's own `=` and IN give the same answers for it. */
export const hasPlainEquality = (type: Type): boolean => !contains(type, 'STRUCT', 'FLOAT64');

export function equalSql(a: Fragment, b: Fragment): string {
  const { type } = a;
  if (type.kind !== 'STRUCT' || type.fields.length === 0)
    return mayBeNaN(a) && mayBeNaN(b) ? compareNumbers(a, '=', b) : `(${a.sql} = ${b.sql})`;
  return share(
    [a, b],
    (x, y) => `(${type.fields.map((_, i) => equalSql(fieldAt(x, i), fieldAt(y, i))).join(' AND ')})`,
  );
}

export function greaterSql(a: Fragment, operator: '>' | '>=', b: Fragment): string {
  return mayBeNaN(a) ? compareNumbers(a, operator, b) : `(${a.sql} ${operator} ${b.sql})`;
}
