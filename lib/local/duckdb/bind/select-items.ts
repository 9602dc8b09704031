import { atLine, fail, refuse } from '../../../sql/error.ts';
import { AGGREGATES } from '../functions/index.ts';
import type { Expr, Select, Star } from '../tree.ts';
import { impliedName } from '../lower/expressions.ts';
import { sameName, typeName } from '../../../sql/types.ts';

import { bindExpr, type Scope } from './scope.ts';
import { fieldsOf, type Source } from './source.ts';
import type { Typed } from '../emit/fragment.ts';

/** One column of a select list, which can be bound before grouping or after. */
export interface Item {
  name: string | undefined;
  line: number;
  /** Absent when it comes from `*`. */
  expr?: Expr;
  bind(scope: Scope): Typed;
}

/** Whether `node` has a call that passes `test`, outside its subqueries. */
export function hasCall(node: unknown, test: (call: Expr & { kind: 'call' }) => boolean): boolean {
  if (typeof node !== 'object' || node === null) return false;
  const { kind } = node as { kind?: string };
  if (Array.isArray(node)) return node.some((child) => hasCall(child, test));
  if (kind === 'query' || kind === 'literal' || kind === 'name') return false;
  if (kind === 'call' && test(node as Expr & { kind: 'call' })) return true;
  return (node instanceof Map ? [...node.values()] : Object.values(node)).some((child) => hasCall(child, test));
}

export const hasAggregate = (node: unknown): boolean =>
  hasCall(node, (call) => !call.over && AGGREGATES.has(call.name.toUpperCase()));
export const hasWindow = (node: unknown): boolean => hasCall(node, (call) => !!call.over);

const itemOf = (expr: Expr, name: string | undefined): Item => ({
  name,
  expr,
  line: expr.line,
  bind: (scope) => bindExpr(expr, scope),
});

function columnItem(name: string | undefined, value: Typed, line: number): Item {
  const bind = ({ grouping }: Scope): Typed =>
    grouping
      ? (grouping.keys.get(value.sql) ??
        fail(`Star expansion references ${name}, which is neither grouped nor aggregated`, line))
      : value;
  return { name, line, bind };
}

/** `probe` is a scope in which to learn the type of the expression before the star. */
function starItems({ of, line }: Star, source: Source, probe: Scope, hoist: (value: Typed) => Typed): Item[] {
  if (source.isPartial) refuse('SELECT * from INFORMATION_SCHEMA');
  if (!of) return source.columns.map(({ name, value }) => columnItem(name, value, line));
  const struct = bindExpr(of, probe);
  if (struct.type.kind !== 'STRUCT') fail(`Dot-star is not supported for type ${typeName(struct.type)}`);
  const bound = new Map<Scope, Typed>();
  return fieldsOf(struct).map(({ name, value }, i): Item => {
    const bind = (scope: Scope): Typed => {
      const key = scope.grouping?.keys.get(value.sql);
      if (key) return key;
      if (!bound.has(scope)) bound.set(scope, of.kind === 'name' ? bindExpr(of, scope) : hoist(bindExpr(of, scope)));
      return fieldsOf(bound.get(scope)!)[i]!.value;
    };
    return { name, line, bind, expr: hasAggregate(of) || hasWindow(of) ? of : undefined };
  });
}

function modify(items: Item[], { except, replace, rename = [] }: Star): Item[] {
  for (const name of [
    ...except,
    ...rename.map(([from]) => from),
    ...replace.map(({ alias }) => alias ?? fail('Each expression in REPLACE needs a column name')),
  ]) {
    if (!items.some((item) => sameName(item.name, name)))
      fail(`Column ${name} in SELECT * EXCEPT or REPLACE list does not exist`);
  }
  const kept = items.filter((item) => !except.some((name) => sameName(item.name, name)));
  if (kept.length === 0) fail('SELECT * expands to zero columns');
  return kept.map((item) => {
    const replacement = replace.find(({ alias }) => sameName(item.name, alias));
    return replacement
      ? itemOf(replacement.value, item.name)
      : { ...item, name: rename.find(([from]) => sameName(item.name, from))?.[1] ?? item.name };
  });
}

export function expandItems(select: Select, source: Source, probe: Scope, hoist: (value: Typed) => Typed): Item[] {
  return select.items.flatMap((item) => {
    if ('value' in item) return [itemOf(item.value, item.alias ?? impliedName(item.value))];
    if (!item.of && !select.from) fail('SELECT * must have a FROM clause', item.line);
    return atLine(item.line, () => modify(starItems(item, source, probe, hoist), item));
  });
}

/** The item that an ordinal or a bare alias in GROUP BY or ORDER BY names. */
export function referencedItem(expr: Expr, items: Item[], scope: Scope): Item | undefined {
  if (expr.kind === 'literal' && typeof expr.value === 'bigint') {
    return items[Number(expr.value) - 1] ?? fail(`Column number ${expr.value} is out of range`, expr.line);
  }
  return expr.kind === 'name' ? itemNamed(expr.name, items, scope) : undefined;
}

export function itemNamed(name: string, items: Item[], scope: Scope): Item | undefined {
  const matches = items.filter((item) => sameName(item.name, name));
  if (matches.length > 1 && new Set(matches.map((item) => item.bind(scope).sql)).size > 1)
    fail(`Column name ${name} is ambiguous`);
  return matches[0];
}
