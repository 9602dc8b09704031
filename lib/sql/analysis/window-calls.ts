import * as functions from '../builtins/aggregate-functions.ts';
import type { BuiltIn } from '../builtins/index.ts';
import type * as ast from '../syntax/ast.ts';
import { contains, isDecimal, sameName, typeName, UNKNOWN, type Type } from '../types.ts';
import { checkModifiers, resolveAggregateCall } from './aggregate-calls.ts';
import { matchOverRows, resolveCount, resolveLooseArguments, resolveSortKeys } from './arguments.ts';
import { coerce } from './coercion.ts';
import { invalid, report, suggestion, unknownValue, type Context } from './context.ts';
import type { Scope, WindowCollector } from './scope.ts';
import type { Expr, FrameBound, SortKey, WindowCall } from './tree.ts';

interface Window {
  partitionBy: Expr[];
  orderBy: SortKey[];
  frame: ast.Window['frame'];
  /** It names a window that does not exist, so its clauses are not known. */
  isBroken: boolean;
}

const NO_WINDOW: Window = { partitionBy: [], orderBy: [], frame: undefined, isBroken: false };

/** `visible` is how many of the named windows it may refer to: each sees only those before it. */
function resolveWindow(syntax: ast.Window, collector: WindowCollector, scope: Scope, visible: number): Window {
  const { context } = scope;
  let base = NO_WINDOW;
  if (syntax.base) {
    const { name } = syntax.base;
    const at = collector.named.findIndex((named, i) => i < visible && sameName(named.name.name, name));
    if (at < 0) {
      const advice = suggestion(
        context,
        name,
        collector.named.map((named) => named.name.name),
      );
      report(context, syntax.base, `Unrecognized window alias ${name}${advice}`);
    }
    base =
      at < 0
        ? { ...NO_WINDOW, isBroken: true }
        : resolveWindow(collector.named[at]!.window, collector, collector.namedScope, at);
    const repeats = (syntax.orderBy.length > 0 && base.orderBy.length > 0) || (syntax.frame && base.frame);
    if (repeats || syntax.partitionBy.length > 0) {
      report(context, syntax, `A window cannot repeat a clause of the window ${name} that it refers to`);
    }
  }
  const partitionBy = syntax.partitionBy.map((key) => context.expr(key, scope));
  for (const { type, span } of partitionBy) {
    if (!contains(type, 'FLOAT64', 'JSON', 'GEOGRAPHY')) continue;
    report(context, span, `Partitioning by expressions of type ${typeName(type)} is not allowed`);
  }
  return {
    partitionBy: base.partitionBy.concat(partitionBy),
    orderBy: base.orderBy.concat(resolveSortKeys(syntax.orderBy, scope)),
    frame: syntax.frame ?? base.frame,
    isBroken: base.isBroken,
  };
}

/** The type that the offsets of a RANGE are measured in. */
function distanceType({ orderBy, isBroken }: Window, span: ast.Span, context: Context): Type {
  const type = orderBy.length === 1 ? orderBy[0]!.value.type : undefined;
  if (type && (type.kind === 'INT64' || type.kind === 'FLOAT64' || type.kind === 'UNKNOWN' || isDecimal(type)))
    return type;
  if (!isBroken)
    report(context, span, 'A RANGE-based window with an offset must have exactly one numeric ORDER BY expression');
  return UNKNOWN;
}

const SIDES = ['PRECEDING', 'CURRENT ROW', 'FOLLOWING'];

function resolveFrame(window: Window, scope: Scope): WindowCall['frame'] {
  if (!window.frame) return undefined;
  const { context } = scope;
  const { unit, from, to } = window.frame;
  const isBackwards = SIDES.indexOf(from.side) > SIDES.indexOf(to.side);
  if (isBackwards || (from.side === 'FOLLOWING' && !from.offset) || (to.side === 'PRECEDING' && !to.offset)) {
    report(context, from, 'A window frame cannot start after it ends');
  }
  const distance = unit === 'RANGE' && (from.offset || to.offset) ? distanceType(window, from, context) : undefined;
  const bound = ({ side, offset }: ast.FrameBound): FrameBound => {
    if (!offset || !distance) return { side, offset: offset && resolveCount(offset, 'A window frame', scope) };
    return { side, offset: coerce(context.expr(offset, scope), distance, 'A window frame', context) };
  };
  return { unit, start: bound(from), end: bound(to) };
}

function checkWindow(name: string, syntax: ast.Call, window: Window, context: Context): void {
  const complain = (message: string): void => report(context, syntax, message);
  const isOrdered = window.orderBy.length > 0;
  if (name === 'GROUPING') complain(`Aggregate function ${name} does not take an OVER clause`);
  if (!isOrdered && !window.isBroken && functions.NEEDS_WINDOW_ORDER.has(name)) {
    complain(`Window ORDER BY is required for analytic function ${name}`);
  }
  if (window.frame && functions.TAKES_NO_FRAME.has(name)) {
    complain(`Window framing clause is not allowed for analytic function ${name}`);
  }
  if (isOrdered && (syntax.distinct || functions.TAKES_NO_WINDOW_ORDER.has(name))) {
    complain(`Window ORDER BY is not allowed for ${name}${syntax.distinct ? ' with DISTINCT' : ''}`);
  }
  const isWhole =
    !window.frame || [window.frame.from, window.frame.to].every((end) => !end.offset && end.side !== 'CURRENT ROW');
  if (syntax.distinct && !isWhole) complain(`Window framing clause is not allowed for ${name} with DISTINCT`);
  if (syntax.orderBy || syntax.limit || syntax.having || syntax.where) {
    complain('ORDER BY, LIMIT, HAVING and WHERE in arguments are not supported on analytic functions');
  }
}

export function resolveWindowCall(callee: BuiltIn, syntax: ast.Call, outer: Scope): Expr {
  const { context, windows } = outer;
  const { name } = callee;
  if (!syntax.over && outer.aggregates?.isPrivate) return resolveAggregateCall(callee, syntax, outer);
  if (!syntax.over || !windows) {
    const problem = syntax.over ? `is not allowed in ${outer.clause}` : 'cannot be called without an OVER clause';
    return invalid(context, syntax, `Analytic function ${name} ${problem}`, resolveLooseArguments(syntax, outer));
  }
  const { scope } = windows;
  const match = matchOverRows(callee, syntax, scope);
  const window = resolveWindow(syntax.over, windows, scope, windows.named.length);
  const frame = resolveFrame(window, scope);
  const { partitionBy, orderBy } = window;
  if (Array.isArray(match)) {
    return windows.add(unknownValue(syntax, [...match, ...partitionBy, ...orderBy.map((key) => key.value)]));
  }
  checkModifiers(name, syntax, match.args, context);
  checkWindow(name, syntax, window, context);
  return windows.add({
    kind: 'window call',
    span: syntax,
    type: match.type,
    name,
    signature: match.signature,
    args: match.args,
    safe: syntax.safe === true,
    distinct: syntax.distinct === true,
    nulls: syntax.nulls,
    partitionBy,
    orderBy,
    frame,
  });
}
