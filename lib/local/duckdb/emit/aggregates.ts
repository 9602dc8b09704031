import { sameExpression } from '../../../sql/analysis/same-expression.ts';
import type { AggregateCall, Expr, FrameBound, WindowCall } from '../../../sql/analysis/tree.ts';
import { fail, refuse } from '../../../sql/error.ts';
import type { Aggregation } from '../functions/aggregation.ts';
import { implementationFor } from '../functions/definition.ts';
import { AGGREGATES, WINDOW_FUNCTIONS } from '../functions/index.ts';
import { emitCount, placed, type Emitter } from './emitter.ts';
import { fragmentOf, orderSql, type Fragment, type SortKey } from '../fragments/fragment.ts';

// Calls of aggregate and window functions.

/** The rows that such a function is given. */
export interface Input {
  /** Makes a column of an argument: DuckDB would give an aggregate of outer columns to the outer query. */
  column: (value: Fragment) => Fragment;
  order: SortKey[];
  of: Aggregation['of'];
}

/** A call of one of DuckDB's own aggregates. */
export const aggregateSql: Aggregation['of'] = (name, args, filter) =>
  `${name}(${args})${filter ? ` FILTER (${filter})` : ''}`;

/** Keeps every aggregate to the rows where `condition` holds. */
export function restricted(of: Aggregation['of'], condition: string): Aggregation['of'] {
  return (name, args, filter) => of(name, args, filter ? `${condition} AND ${filter}` : condition);
}

type Modifiers = Pick<Aggregation, 'order' | 'limit' | 'having' | 'of'>;

function render(
  call: AggregateCall | WindowCall,
  input: Input,
  emitter: Emitter,
  modify: (args: Fragment[]) => Modifiers,
): Fragment {
  const { name, type, distinct, nulls } = call;
  if (call.safe) refuse(`SAFE.${name}`);
  const given = call.args.map((arg) => emitter.expr(arg));
  const implementation = implementationFor(name, AGGREGATES.get(name) ?? WINDOW_FUNCTIONS.get(name), given);
  const args = given.map((value, i) => {
    const arg = implementation.prepare?.(value) ?? value;
    return arg.value !== undefined && call.signature.parameters[i]!.isConstant ? arg : input.column(arg);
  });
  return fragmentOf(implementation.render({ args, returns: type, distinct, nulls, ...modify(args) }), type, args);
}

export function emitAggregateCall(call: AggregateCall, input: Input, emitter: Emitter): Fragment {
  const { name, distinct, where, having, limit } = call;
  const column = (expr: Expr): Fragment => input.column(emitter.expr(expr));
  const modify = (args: Fragment[]): Modifiers => {
    if (having && name !== 'ANY_VALUE') refuse(`HAVING ${having.extreme} in ${name}`);
    const keys = call.orderBy.map((key) => ({
      ...key,
      value: sameExpression(key.value, call.args[0]!) ? args[0]! : column(key.value),
    }));
    return {
      order: distinct && keys.length > 0 ? keys : [...keys, ...input.order],
      limit: limit && emitCount(limit, emitter, 'LIMIT'),
      having: having && { extreme: having.extreme, value: column(having.value) },
      of: where ? restricted(input.of, column(where).sql) : input.of,
    };
  };
  return placed(call, emitter, () => render(call, input, emitter, modify));
}

const POSITIONAL = new Set(['ROW_NUMBER', 'LAG', 'LEAD', 'NTILE']);

function boundSql({ side, offset }: FrameBound, unit: 'ROWS' | 'RANGE', emitter: Emitter): string {
  if (!offset) return side === 'CURRENT ROW' ? side : `UNBOUNDED ${side}`;
  if (unit === 'ROWS') return `${emitCount(offset, emitter, 'A window frame')} ${side}`;
  if (offset.type.kind === 'BIGNUMERIC') refuse('A window frame that is measured in BIGNUMERIC');
  const { sql, value } = emitter.expr(offset);
  return value === undefined || value === null ? fail('A window frame expects a numeric literal') : `${sql} ${side}`;
}

function overSql({ name, partitionBy, orderBy, frame }: WindowCall, input: Input, emitter: Emitter): string {
  const column = (expr: Expr): Fragment => input.column(emitter.expr(expr));
  const keys = partitionBy.map((key) => column(key).sql);
  const order: SortKey[] = orderBy.map((key) => ({ ...key, value: column(key.value) }));
  // Ties may fall either way; where peers play no part, they keep the order of the input.
  const isWhole = order.length === 0 && !frame && !POSITIONAL.has(name);
  if (POSITIONAL.has(name) || frame?.unit === 'ROWS' || isWhole) order.push(...input.order);

  const hasDistance = frame?.unit === 'RANGE' && (frame.start.offset ?? frame.end.offset) !== undefined;
  let extent = isWhole ? 'ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING' : '';
  if (frame) {
    const [start, end] = [frame.start, frame.end].map((bound) => boundSql(bound, frame.unit, emitter));
    extent = `${frame.unit} BETWEEN ${start} AND ${end}`;
  }
  const partition = keys.length > 0 ? `PARTITION BY ${keys.join(', ')}` : '';
  return ` OVER (${partition}${orderSql(order, !hasDistance)} ${extent})`;
}

export function emitWindowCall(call: WindowCall, input: Input, emitter: Emitter): Fragment {
  const modify = (): Modifiers => {
    const over = overSql(call, input, emitter);
    return { order: [], limit: undefined, having: undefined, of: (...parts) => input.of(...parts) + over };
  };
  return placed(call, emitter, () => render(call, input, emitter, modify));
}
