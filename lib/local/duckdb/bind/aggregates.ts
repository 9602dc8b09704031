import { fail, refuse } from '../../../sql/error.ts';
import type { Aggregation } from '../functions/aggregation.ts';
import { AGGREGATES, WINDOW_FUNCTIONS } from '../functions/index.ts';
import type { Call, Expr, FrameBound, Ordering, Window } from '../tree.ts';
import { BOOL, contains, INT64, isGroupable, isOrderable, typeName, type Type } from '../../../sql/types.ts';
import { coerce } from './coerce.ts';
import { chooseOverload } from './overloads.ts';
import { bindExpr, namesIn, orderSql, type Scope, type SortKey } from './scope.ts';
import type { Stage } from './stage.ts';
import { asTyped, constant, isVolatile, type Typed } from '../emit/fragment.ts';

/** Where the arguments of an aggregate or window function come from. */
export interface Input {
  scope: Scope;
  /** Arguments become columns first: DuckDB would give an aggregate of outer columns to the outer query. */
  stage: Pick<Stage, 'add'>;
  order: SortKey[];
  /** Finishes the call of a DuckDB aggregate, given the rows that it must keep to. */
  complete?: Aggregation['of'];
}

const TAKES_NULLS = /^(ARRAY_AGG|FIRST_VALUE|LAST_VALUE|NTH_VALUE|APPROX_QUANTILES|PERCENTILE_\w+)$/;
const TAKES_ORDER = /^(ARRAY_AGG|ARRAY_CONCAT_AGG|STRING_AGG)$/;
const RANKS = /^(RANK|DENSE_RANK|PERCENT_RANK|CUME_DIST)$/;
const POSITIONAL = /^(ROW_NUMBER|LAG|LEAD|NTILE)$/;

export function sortKey(value: Typed, { descending, nulls }: Omit<Ordering, 'value'>): SortKey {
  if (!isOrderable(value.type)) fail(`ORDER BY does not support expressions of type ${typeName(value.type)}`);
  return { value, descending, nulls };
}

export function bindCount(expr: Expr, scope: Scope, what: string): bigint {
  const { value } = coerce(bindExpr(expr, scope), INT64, what);
  return typeof value === 'bigint' && value >= 0n
    ? value
    : fail(`${what} expects a non-negative integer literal or parameter`);
}

function column(expr: Expr, { scope, stage }: Input): Typed {
  const value = bindExpr(expr, scope);
  return stage.add(value, isVolatile(value.sql));
}

export function bindAggregate(call: Call, input: Input, over = ''): Typed {
  const name = call.name.toUpperCase();
  if (call.nulls && !TAKES_NULLS.test(name)) fail(`${name} takes no IGNORE or RESPECT NULLS`);
  if ((call.orderBy ?? call.limit) && !TAKES_ORDER.test(name)) fail(`${name} takes no ORDER BY or LIMIT`);
  if (call.having && (name !== 'ANY_VALUE' || over)) refuse(`HAVING ${call.having.extreme} in ${name}`);
  const isStar = name === 'COUNT' && call.args[0]?.kind === 'star' && !call.distinct;
  const given = isStar ? [constant(true, BOOL)] : call.args.map((arg) => bindExpr(arg, input.scope));
  const match = chooseOverload(`function ${name}`, (AGGREGATES.get(name) ?? WINDOW_FUNCTIONS.get(name))!, given);
  if (/^(LAG|LEAD)$/.test(name) && given[2] && namesIn(given[2].sql).length > 0)
    fail(`The third argument (the default expression) to ${name} must be constant`);
  const args = match.args
    .map((arg) => match.overload.prepare?.(arg) ?? arg)
    .map((arg, i) =>
      arg.value !== undefined && (i > 0 || isStar || name === 'NTILE')
        ? arg
        : input.stage.add(arg, isVolatile(arg.sql)),
    );
  if (call.distinct && !isGroupable(args[0]!.type)) fail(`DISTINCT cannot be used with ${typeName(args[0]!.type)}`);
  const order = call.orderBy?.map((key) => sortKey(column(key.value, input), key)) ?? [];
  if (call.distinct && order.some((key) => key.value.sql !== args[0]!.sql)) {
    fail('An aggregate function that has both DISTINCT and ORDER BY arguments can only ORDER BY its argument');
  }
  const aggregation: Aggregation = {
    args,
    returns: match.returns,
    distinct: call.distinct ?? false,
    nulls: call.nulls,
    order: over || (call.distinct && order.length > 0) ? order : [...order, ...input.order],
    limit: call.limit && bindCount(call.limit, input.scope, 'LIMIT'),
    having: call.having && { extreme: call.having.extreme, value: column(call.having.value, input) },
    of: input.complete ?? ((sql, filter) => `${sql}${filter ? ` FILTER (${filter})` : ''}${over}`),
  };
  return asTyped(match.overload.render(aggregation), match.returns);
}

function resolveWindow(window: Window, named: Map<string, Window> | undefined): Window {
  if (!window.base) return window;
  const others = new Map(named);
  const found = others.get(window.base.toLowerCase()) ?? fail(`Unrecognized window alias ${window.base}`);
  others.delete(window.base.toLowerCase());
  const base = resolveWindow(found, others);
  if (
    window.partitionBy.length > 0 ||
    (window.orderBy.length > 0 && base.orderBy.length > 0) ||
    (window.frame && base.frame)
  ) {
    fail(`A window cannot repeat a clause of the window ${window.base} that it refers to`);
  }
  return { ...base, orderBy: [...base.orderBy, ...window.orderBy], frame: window.frame ?? base.frame };
}

/** `distance` is the type that a RANGE is measured in. */
function boundSql({ side, offset }: FrameBound, distance: Type | undefined, scope: Scope): string {
  if (!offset) return side === 'CURRENT ROW' ? side : `UNBOUNDED ${side}`;
  if (!distance) return `${bindCount(offset, scope, 'A window frame')} ${side}`;
  const { sql, value } = coerce(bindExpr(offset, scope), distance, 'A window frame');
  return value === undefined || value === null ? fail('A window frame expects a numeric literal') : `${sql} ${side}`;
}

export function bindWindow(call: Call, input: Input, named: Map<string, Window> | undefined): Typed {
  const name = call.name.toUpperCase();
  const { partitionBy, orderBy, frame } = resolveWindow(call.over!, named);
  const keys = partitionBy.map((expr) => column(expr, input));
  const unfit = keys.find(({ type }) => contains(type, 'FLOAT64', 'JSON'));
  if (unfit) fail(`Partitioning by expressions of type ${typeName(unfit.type)} is not allowed`);
  const order = orderBy.map((key) => sortKey(column(key.value, input), key));
  if (order.length === 0 && WINDOW_FUNCTIONS.has(name) && !/^(ROW_NUMBER|PERCENTILE_\w+)$/.test(name)) {
    fail(`Window ORDER BY is required for analytic function ${name}`);
  }
  if (frame && (RANKS.test(name) || POSITIONAL.test(name)))
    fail(`Window framing clause is not allowed for analytic function ${name}`);
  if ((frame ?? order.length > 0) && (call.distinct || name.startsWith('PERCENTILE')))
    fail(`Window ORDER BY and framing are not allowed for this ${name}`);
  if (call.orderBy ?? call.limit) fail('ORDER BY and LIMIT in arguments are not supported on analytic functions');
  const hasDistance = frame?.unit === 'RANGE' && !!(frame.start.offset ?? frame.end.offset);
  if (hasDistance && (order.length !== 1 || !/^(INT64|FLOAT64|NUMERIC)$/.test(order[0]!.value.type.kind))) {
    fail('A RANGE-based window with an offset must have exactly one numeric ORDER BY expression');
  }
  // Ties may fall either way; where peers play no part, they keep the order of the input.
  const isWhole = order.length === 0 && !frame && !POSITIONAL.test(name);
  if (POSITIONAL.test(name) || frame?.unit === 'ROWS' || isWhole) order.push(...input.order);
  const distance = hasDistance ? order[0]!.value.type : undefined;
  const bounds =
    frame &&
    `${frame.unit} BETWEEN ${[frame.start, frame.end].map((bound) => boundSql(bound, distance, input.scope)).join(' AND ')}`;
  const partition = keys.length > 0 ? `PARTITION BY ${keys.map((key) => key.sql).join(', ')}` : '';
  const extent = bounds ?? (isWhole ? 'ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING' : '');
  return bindAggregate(call, input, ` OVER (${partition}${orderSql(order, !hasDistance)} ${extent})`);
}
