import { fail } from '../../../sql/error.ts';
import type { ExprOf, Query } from '../tree.ts';
import { arrayOf, BOOL } from '../../../sql/types.ts';
import { orderSql, plain, selectSql, type Relation, type Scope } from './scope.ts';
import type { Typed } from '../emit/fragment.ts';

export function bindSingleColumn(query: Query, scope: Scope, what: string): [Relation, Typed] {
  const relation = scope.binder.query(query, plain(scope));
  if (relation.columns.length > 1)
    fail(`${what} subquery cannot have more than one column unless using SELECT AS STRUCT`);
  return [relation, relation.columns[0]!.value];
}

export function bindSubquery({ as, query }: ExprOf<'subquery'>, scope: Scope): Typed {
  if (as === 'exists') return { sql: `(EXISTS (${scope.binder.query(query, plain(scope)).sql}))`, type: BOOL };
  const [relation, { sql, type }] = bindSingleColumn(query, scope, as === 'array' ? 'ARRAY' : 'Scalar');
  if (as === 'scalar') return { sql: `(${selectSql([sql], relation)})`, type };
  if (type.kind === 'ARRAY')
    fail('Cannot use an ARRAY subquery with a column of type ARRAY: arrays of arrays are not supported');
  return {
    sql: `coalesce((${selectSql([`list(${sql}${orderSql(relation.order)})`], relation)}), [])`,
    type: arrayOf(type),
  };
}
