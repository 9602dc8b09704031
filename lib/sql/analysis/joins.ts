import { builtIn } from '../builtins/index.ts';
import type * as ast from '../syntax/ast.ts';
import { typeName } from '../types.ts';
import { resolveCondition } from './arguments.ts';
import { applyBuiltIn } from './calls.ts';
import { isEquatable, unify } from './coercion.ts';
import { report, suggestion, unknownValue, type Context } from './context.ts';
import {
  AMBIGUOUS,
  beside,
  checkWidth,
  entryInRest,
  entryOf,
  findEntry,
  findRange,
  restsOf,
  spellings,
  valueInRests,
  valueOf,
  type Entry,
  type Names,
  type Source,
} from './names.ts';
import { computedAs, extend } from './scans.ts';
import { scopeOver, type Scope } from './scope.ts';
import type { Computed, Expr, Scan } from './tree.ts';

const call = (name: string, values: Expr[], span: ast.Span, context: Context): Expr =>
  applyBuiltIn(builtIn(name)!, { values, names: [] }, false, span, context);

interface UsingSide {
  /** Absent if it is not one column for sure. */
  entry: Entry | undefined;
  value: Expr;
}

function usingSide(syntax: ast.Name, names: Names, side: string, context: Context): UsingSide {
  const { name } = syntax;
  const entry = findEntry(names, name.toLowerCase());
  if (entry && entry !== AMBIGUOUS) return { entry, value: valueOf(entry, syntax) };
  const rests = entry ? [] : restsOf(names);
  if (rests.length > 0) {
    return {
      entry: rests.length === 1 ? entryInRest(rests[0]!, name) : undefined,
      value: valueInRests(rests, name, syntax),
    };
  }
  const problem = entry
    ? `is ambiguous on the ${side} side of the join`
    : `not found on the ${side} side of the join${suggestion(context, name, spellings(names))}`;
  report(context, syntax, `Column ${name} in USING clause ${problem}`);
  return { entry: undefined, value: unknownValue(syntax) };
}

/** The columns of USING come first, each once. */
function joinUsing(
  join: ast.Join,
  left: Names,
  right: Names,
  span: ast.Span,
  context: Context,
): { on: Expr; entries: Entry[]; merged: Computed[] } {
  const merged: Computed[] = [];
  const tests: Expr[] = [];
  const shared = join.using!.map((syntax): Entry => {
    const { name } = syntax;
    const sides = [usingSide(syntax, left, 'left', context), usingSide(syntax, right, 'right', context)];
    const given = sides.map(({ value }) => value);
    const { type, values } = unify(given, `The columns ${name} in USING`, context);
    const isFit = isEquatable(type);
    if (!isFit) report(context, syntax, `Column ${name} in USING has type ${typeName(type)}, which cannot be compared`);
    const isComparable = isFit && (type.kind !== 'UNKNOWN' || given.some((value) => value.type.kind === 'UNKNOWN'));
    tests.push(isComparable ? call('=', values, syntax, context) : unknownValue(syntax, values));
    const kept = sides[join.type === 'RIGHT' ? 1 : 0]!;
    if (join.type !== 'FULL' && kept.entry) return { ...kept.entry, name };
    const both = isComparable ? call('COALESCE', values, syntax, context) : unknownValue(syntax, values);
    merged.push(computedAs(name, join.type === 'FULL' ? both : kept.value));
    return entryOf(merged.at(-1)!.column);
  });
  const keys = new Set(shared.map(({ key }) => key));

  const others = left.entries.concat(right.entries).filter(({ key }) => !keys.has(key));
  return {
    on: tests.length === 1 ? tests[0]! : call('AND', tests, span, context),
    entries: shared.concat(others),
    merged,
  };
}

function checkAliases(left: Names, right: Names, join: ast.Join, context: Context): void {
  for (const { key, name, value } of right.ranges) {
    // The elements of two arrays may be joined USING the alias that they share.
    const isJoinedOn = value && join.using?.some((column) => column.name.toLowerCase() === key);
    if (isJoinedOn || !findRange(left, key)) continue;
    report(context, join.right.alias ?? join.right, `Duplicate table alias ${name} in the same FROM clause`);
  }
}

export function joinSources(left: Source, right: Source, join: ast.Join & ast.Span, outer: Scope): Source {
  const { context } = outer;
  const { type } = join;
  checkAliases(left.names, right.names, join, context);
  if (type !== 'CROSS' && !join.on && !join.using && right.scan.kind !== 'unnest') {
    report(context, join.right, `${type} JOIN must have an ON or USING clause`);
  }
  const names = beside(left.names, right.names);
  checkWidth(names.entries.length);
  const using = join.using && joinUsing(join, left.names, right.names, join, context);
  const on = using?.on ?? (join.on && resolveCondition(join.on, scopeOver(names, outer, 'ON')));
  const columns = left.scan.columns.concat(right.scan.columns);
  const scan: Scan = { kind: 'join', span: join, columns, type, left: left.scan, right: right.scan, on };
  if (!using) return { scan, names };
  const isShared = (key: string): boolean => join.using!.some(({ name }) => name.toLowerCase() === key);
  const ranges = names.ranges.filter(({ key, value }) => !value || value.type.kind === 'STRUCT' || !isShared(key));
  return {
    scan: extend(scan, using.merged, join),
    names: { entries: using.entries, pseudocolumns: names.pseudocolumns, ranges },
  };
}
