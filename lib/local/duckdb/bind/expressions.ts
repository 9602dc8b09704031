import { atLine, fail, refuse } from '../../../sql/error.ts';
import { INTERVAL_OF } from '../functions/date-arithmetic.ts';
import type { Expr, ExprOf } from '../tree.ts';
import { impliedName } from '../lower/expressions.ts';
import { arrayOf, BOOL, hasLimits, INT64, INTERVAL, sameName, STRING, typeName } from '../../../sql/types.ts';
import { convert } from '../../../sql/values/convert.ts';
import { intervalOf, parseIntervalLiteral } from '../../../sql/values/interval.ts';
import { parseJson } from '../../../sql/values/json.ts';
import { lowerSubquery } from './array-subquery.ts';
import { apply, bindCall } from './calls.ts';
import { arrayFrom, cast } from '../emit/cast.ts';
import { coerce, unify } from './coerce.ts';
import { equalSql } from '../emit/compare.ts';
import { compute } from '../emit/computed.ts';
import { bindIn, bindLike } from './membership.ts';
import { withValues } from './routines.ts';
import { bindCondition, bindExpr, type Resolution, type Scope } from './scope.ts';
import { bindSubquery } from './subqueries.ts';
import { constant, fieldAt, NULL, structFrom, type Typed } from '../emit/fragment.ts';

function accessField(of: Typed, name: string, scope: Scope): Typed {
  if (of.type.kind === 'JSON') return apply('[]', [of, constant(name, STRING)], scope);
  if (of.type.kind !== 'STRUCT') fail(`Cannot access field ${name} on a value with type ${typeName(of.type)}`);
  const matches = of.type.fields.flatMap((field, i) => (sameName(field.name, name) ? [i] : []));
  if (matches.length > 1) fail(`Field name ${name} is ambiguous`);
  return fieldAt(of, matches[0] ?? fail(`Field name ${name} does not exist in ${typeName(of.type)}`));
}

/** Follows a name and its fields, and turns to a grouping key as soon as the path so far is one. */
function resolvePath(expr: Expr, scope: Scope, isQualifier = false): Resolution {
  let found: Resolution | undefined;
  if (expr.kind === 'name') {
    found = scope.resolve(expr.name, isQualifier);
    if (!found && /^_(PARTITION(TIME|DATE)|FILE_NAME)$/i.test(expr.name))
      refuse(`The pseudocolumn ${expr.name}, except of one table that is partitioned by it,`);
    if (!found) fail(`Unrecognized name: ${expr.name}`);
  } else if (expr.kind === 'field') {
    const { value, grouping } = resolvePath(expr.of, scope, true);
    found = { value: accessField(value, expr.name, scope), grouping };
  } else return { value: bindExpr(expr, scope) };
  if (!found.grouping || found.grouping === scope.ungrouped) return { value: found.value };
  const key = found.grouping.keys.get(found.value.sql);
  return key ? { value: key } : found;
}

function bindPath(expr: ExprOf<'name' | 'field'>, scope: Scope): Typed {
  const { value, grouping } = resolvePath(expr, scope);
  if (!grouping) return value;
  const keys = value.parts?.map((part) => grouping.keys.get(part.sql));
  if (!keys?.every(Boolean) || value.type.kind !== 'STRUCT') fail(`${expr.name} is neither grouped nor aggregated`);
  return structFrom(value.type.fields.map(({ name }, i) => ({ name, value: keys[i]! })));
}

function bindIndex({ of, index, base, safe }: ExprOf<'index'>, scope: Scope): Typed {
  const [target, position] = [bindExpr(of, scope), bindExpr(index, scope)];
  if (target.type.kind === 'JSON') return apply('[]', [target, position], scope);
  if (target.type.kind !== 'STRUCT')
    return apply(`[${base ? 'ORDINAL' : 'OFFSET'}]`, [target, position, constant(safe, BOOL)], scope);
  const at = typeof position.value === 'bigint' ? Number(position.value) - base : -1;
  return target.type.fields[at]
    ? fieldAt(target, at)
    : fail('A position in a STRUCT must be a literal within its bounds');
}

function bindCast({ value, type, safe, format, zone }: ExprOf<'cast'>, scope: Scope): Typed {
  if (hasLimits(type)) fail('Parameterized types are not allowed in CAST expressions');
  if (!format) return cast(bindExpr(value, scope), type, safe);
  const args = [value, format, ...(zone ? [zone] : [])].map((arg) => bindExpr(arg, scope));
  return apply('CAST FORMAT', [constant(null, type), ...args], scope, safe);
}

function bindInterval({ amount, part, to }: ExprOf<'interval'>, scope: Scope): Typed {
  let count = bindExpr(amount, scope);
  if (count.literal && typeof count.value === 'string') {
    if (to || !/^[+-]?\d+$/.test(count.value)) return constant(parseIntervalLiteral(count.value, part, to), INTERVAL);
    count = cast(count, INT64);
  } else if (to) fail('An INTERVAL with TO takes a string literal');
  intervalOf(0n, part);
  count = coerce(count, INT64, 'Interval value');
  return { ...compute(INTERVAL_OF, [count, constant(part, STRING)], INTERVAL), interval: { amount: count, part } };
}

function bindCase({ subject, arms, otherwise }: ExprOf<'case'>, scope: Scope): Typed {
  const results = unify(
    [...arms.map((arm) => bindExpr(arm.result, scope)), otherwise ? bindExpr(otherwise, scope) : NULL],
    'The results of CASE',
  );
  const { type } = results[0]!;
  const choose = (tests: string[], head = ''): Typed => ({
    sql: `(CASE ${head}${tests.map((test, i) => `WHEN ${test} THEN ${results[i]!.sql} `).join('')}ELSE ${results.at(-1)!.sql} END)`,
    type,
  });
  if (!subject) return choose(arms.map((arm) => bindCondition(arm.when, scope, 'WHEN')));
  const [value, ...options] = unify(
    [subject, ...arms.map((arm) => arm.when)].map((expr) => bindExpr(expr, scope)),
    'The values of CASE',
  );
  return withValues(['?'], [value!], scope, (inner) =>
    choose(options.map((option) => equalSql(inner.resolve('?')!.value, option))),
  );
}

function bindArray({ element, items }: ExprOf<'array'>, scope: Scope): Typed {
  const parts = items.map((item) => bindExpr(item, scope));
  if (!element && parts.length === 0) return { ...constant([], arrayOf(INT64)), literal: true, untyped: true };
  const fitted = element ? parts.map((part) => coerce(part, element, 'Array element')) : unify(parts, 'Array elements');
  const type = element ?? fitted[0]!.type;
  if (type.kind === 'ARRAY') fail('Cannot construct an array of arrays');
  const array = arrayFrom(fitted, arrayOf(type));
  return !element && parts.every((part) => part.literal) ? { ...array, parts, literal: true } : array;
}

function bindStruct({ type, fields, bare }: ExprOf<'struct'>, scope: Scope): Typed {
  const struct = structFrom(
    fields.map(({ value, alias }) => ({
      name: bare ? undefined : (alias ?? impliedName(value)),
      value: bindExpr(value, scope),
    })),
  );
  if (type && fields.some((field) => field.alias))
    fail('A STRUCT with an explicit type cannot name its fields with AS');
  return type
    ? coerce(struct, type, 'STRUCT constructor')
    : { ...struct, literal: struct.parts!.every((part) => part.literal) };
}

function bindWith({ variables: [first, ...rest], result, line }: ExprOf<'with'>, scope: Scope): Typed {
  if (!first) return bindExpr(result, scope);
  const value = bindExpr(first.value, scope);
  return withValues([first.alias!], [cast(value, value.type)], scope, (inner) =>
    bindWith({ kind: 'with', variables: rest, result, line }, inner),
  );
}

function bindByKind(expr: Expr, scope: Scope): Typed {
  switch (expr.kind) {
    case 'literal':
      return { ...constant(expr.value, expr.type), literal: true, digits: expr.digits };
    case 'typed': {
      const { type, text } = expr;
      return constant(type.kind === 'JSON' ? parseJson(text) : convert(text, 'STRING', type.kind as 'DATE'), type);
    }
    case 'null':
      return NULL;
    case 'name':
    case 'field':
      return bindPath(expr as ExprOf<'field'>, scope);
    case 'parameter':
      return scope.binder.environment.parameter(expr.name) ?? fail(`Query parameter '${expr.name}' not found`);
    case 'system':
      return scope.binder.environment.system(expr.name);
    case 'call':
      return bindCall(expr, scope);
    case 'index':
      return bindIndex(expr, scope);
    case 'cast':
      return bindCast(expr, scope);
    case 'interval':
      return bindInterval(expr, scope);
    case 'case':
      return bindCase(expr, scope);
    case 'in':
      return bindIn(expr, scope);
    case 'like':
      return bindLike(expr, scope);
    case 'array':
      return bindArray(expr, scope);
    case 'struct':
      return bindStruct(expr, scope);
    case 'subquery':
      return lowerSubquery(expr, scope) ?? bindSubquery(expr, scope);
    case 'with':
      return bindWith(expr, scope);
    default:
      return fail(`Syntax error: Unexpected ${expr.kind === 'star' ? '"*"' : expr.kind.toUpperCase()}`);
  }
}

export function bindExpression(expr: Expr, scope: Scope): Typed {
  return atLine(expr.line, () => scope.grouping?.match(expr, scope) ?? bindByKind(expr, scope));
}
