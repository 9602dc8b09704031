import { fail, refuse } from '../../../sql/error.ts';
import type { Expr, ExprOf, Query } from '../tree.ts';
import { arrayOf, BOOL, sameType, typeName } from '../../../sql/types.ts';
import type { Datum } from '../../../sql/values/datum.ts';
import { apply } from './calls.ts';
import { arrayFrom, cast } from '../emit/cast.ts';
import { coerce, supertype, unify } from './coerce.ts';
import { checkEquatable, equalSql, hasPlainEquality } from '../emit/compare.ts';
import { bindExpr, selectSql, type Scope } from './scope.ts';
import { bindSingleColumn } from './subqueries.ts';
import { constant, hasSubquery, mapArray, share, valuesOf, type Typed } from '../emit/fragment.ts';

// IN, and LIKE with ANY or ALL.

const OPERANDS = 'The operands of IN';
/** More constants than this are joined, which DuckDB plans faster than a list and runs faster than a search. */
const MAX_LISTED = 200;

/** SQL's IN, over a list that may hold NULL or be NULL. */
const containsSql = (list: Typed, item: Typed): string =>
  share(
    [list, item],
    ({ sql }, wanted) => `CASE WHEN list_contains(${sql}, ${wanted.sql}) THEN true
      WHEN len(${sql}) > 0 AND (${wanted.sql} IS NULL OR list_count(${sql}) < len(${sql})) THEN NULL ELSE false END`,
  );

function anyElementSql(value: Typed, array: Typed, test: (value: Typed, element: Typed) => string): string {
  if (array.type.kind !== 'ARRAY' && !array.untyped) fail(`UNNEST needs an array, not ${typeName(array.type)}`);
  const list = array.untyped ? cast(array, arrayOf(value.type)) : array;
  const results = (shared: Typed): Typed => ({
    sql: mapArray(list, (element) => test(shared, element)),
    type: arrayOf(BOOL),
  });
  return share([value], (shared) => containsSql(results(shared), constant(true, BOOL)));
}

/** NaN is in nothing, though DuckDB finds it. `members` is a query of one column. */
function inRowsSql(needle: Typed, member: Typed, members: { sql: string }): string {
  const numbers = hasPlainEquality(member.type) ? '' : ` WHERE isnan(${member.sql}) IS NOT TRUE`;
  return `${needle.sql} IN (${selectSql([member.sql], members)}${numbers})`;
}

function inQuerySql(value: Typed, query: Query, scope: Scope): string {
  const [relation, column] = bindSingleColumn(query, scope, 'IN');
  const [needle, member] = unify([value, column], OPERANDS) as [Typed, Typed];
  checkEquatable(needle.type);
  if (needle.type.kind !== 'STRUCT') return inRowsSql(needle, member, relation);
  const anyRow = (test: string): string => `EXISTS (${selectSql(['1'], relation)} WHERE ${test})`;
  const test = equalSql(needle, member);
  // Only a side with a NULL field can make the test NULL. Saying so spares DuckDB a trial of every pair of rows.
  const isUnknown = [needle, member].map((side) => anyRow(`${equalSql(side, side)} IS NULL AND ${test} IS NULL`));
  return `CASE WHEN ${anyRow(test)} THEN true WHEN ${isUnknown.join(' OR ')} THEN NULL ELSE false END`;
}

function inArraySql(value: Typed, given: Typed): string {
  const common = given.literal && given.parts && supertype([value, ...given.parts]);
  const array = common ? coerce(given, arrayOf(common)) : given;
  if (array.type.kind === 'ARRAY' && !array.untyped) {
    const member = { sql: 'member', type: array.type.element };
    const [needle] = unify([value, member], OPERANDS) as [Typed];
    checkEquatable(needle.type);
    if (sameType(needle.type, member.type) && needle.type.kind !== 'STRUCT') {
      if (hasSubquery(array.sql) || Number((array.value as Datum[] | undefined)?.length) > MAX_LISTED)
        return inRowsSql(needle, member, { sql: `SELECT unnest(${array.sql}) AS member` });
      if (hasPlainEquality(needle.type)) return containsSql(array, needle);
    }
  }
  return anyElementSql(value, array, (a, b) => equalSql(...(unify([a, b], OPERANDS) as [Typed, Typed])));
}

function inListSql(value: Typed, list: Typed[]): string {
  const [needle, ...members] = unify([value, ...list], OPERANDS) as [Typed, ...Typed[]];
  checkEquatable(needle.type);
  return hasPlainEquality(needle.type) && (members.length <= MAX_LISTED || !valuesOf(members))
    ? `${needle.sql} IN (${members.map(({ sql }) => sql).join(', ')})`
    : inArraySql(needle, arrayFrom(members, arrayOf(needle.type)));
}

export function bindIn({ value, among }: ExprOf<'in'>, scope: Scope): Typed {
  const bind = (expr: Expr): Typed => bindExpr(expr, scope);
  const test = (sql: string): Typed => ({ sql: `(${sql})`, type: BOOL });
  if ('query' in among) return test(inQuerySql(bind(value), among.query, scope));
  return test(
    'array' in among ? inArraySql(bind(value), bind(among.array)) : inListSql(bind(value), among.list.map(bind)),
  );
}

export function bindLike({ value, among, all, negated }: ExprOf<'like'>, scope: Scope): Typed {
  if ('query' in among) refuse('LIKE ANY or ALL with a subquery');
  const bind = (expr: Expr): Typed => bindExpr(expr, scope);
  const operands = 'list' in among ? unify([value, ...among.list].map(bind), 'The operands of LIKE') : [bind(value)];
  const [text, ...listed] = operands as [Typed, ...Typed[]];
  const patterns = 'list' in among ? arrayFrom(listed, arrayOf(text.type)) : bind(among.array);
  // ALL is NOT ANY NOT.
  const test = (a: Typed, b: Typed): string => `${negated === all ? '' : 'NOT '}${apply('LIKE', [a, b], scope).sql}`;
  return { sql: `(${all ? 'NOT ' : ''}${anyElementSql(text, patterns, test)})`, type: BOOL };
}
