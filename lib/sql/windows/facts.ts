import type { Column, Expr, Variable } from '../analysis/tree.ts';
import { childrenOf } from '../analysis/walk.ts';
import { withoutGuess } from './conversions.ts';
import { both, either, type Value } from './ranges.ts';

/**
 * What is known of columns and variables. A key is a column's id or a variable's `$n`, followed by any fields:
 * `12.day`.
 */
export type Facts = ReadonlyMap<string, Value>;

export const NO_FACTS: Facts = new Map();

const variableKeys = new WeakMap<Variable, string>();
let variableCount = 0;

export function keyOfVariable(variable: Variable): string {
  if (!variableKeys.has(variable)) variableKeys.set(variable, `$${variableCount++}`);
  return variableKeys.get(variable)!;
}

export const keyOfColumn = ({ id }: Column): string => String(id);

/** The key of `COALESCE(a, b)`, which is how a FULL JOIN gives the column that it joins on. */
export const keyOfMerged = (keys: string[]): string => `(${keys.toSorted().join(' or ')})`;

const isInRest = (part: Expr): boolean =>
  part.kind === 'unknown' ? part.parts.every(isInRest) : part.kind === 'field' && part.index < 0;

/** What a name may stand for, if it stands beside a table with no schema and is ambiguous. */
const meaningsOf = (expr: Expr): Expr[] | undefined =>
  expr.kind === 'unknown' && expr.parts.length > 1 && isInRest(expr.parts[0]!) ? expr.parts : undefined;

/** The variable or parameter that an ambiguous name is taken for. Nobody declares one that a column would hide. */
export function declaredAs(expr: Expr): Expr | undefined {
  const last = meaningsOf(expr)?.at(-1);
  return last?.kind === 'variable' || (last?.kind === 'column' && last.column.isParameter) ? last : undefined;
}

/** The key of a column, a variable or a field of one. Undefined for a computed value. */
export function keyOf(given: Expr): string | undefined {
  const expr = withoutGuess(given);
  if (expr.kind === 'column') return keyOfColumn(expr.column);
  if (expr.kind === 'variable') return keyOfVariable(expr.variable);
  if (expr.kind === 'field') {
    const key = keyOf(expr.of);
    return key && `${key}.${expr.index < 0 ? expr.name!.toLowerCase() : expr.index}`;
  }
  const declared = declaredAs(expr);
  if (declared) return keyOf(declared);
  const keys = meaningsOf(expr)?.map(keyOf) ?? [undefined];
  return keys.includes(undefined) ? undefined : `(${keys.join('|')})`;
}

/** One key for all the expressions that compute the same thing from the same columns. Undefined if that can't be told. */
export function keyOfComputed(given: Expr): string | undefined {
  const expr = withoutGuess(given);
  if (expr.kind === 'literal') return typeof expr.value === 'object' ? undefined : JSON.stringify(`#${expr.value}`);
  if (expr.kind === 'word') return expr.word;
  const isCall = expr.kind === 'call' && expr.args.length > 0;
  if (!isCall && expr.kind !== 'cast' && expr.kind !== 'case') return keyOf(expr);
  const parts = childrenOf(expr).map((child) => keyOfComputed(child as Expr));
  const label = expr.kind === 'call' ? expr.name : expr.kind === 'case' && !!expr.subject;
  return parts.includes(undefined) ? undefined : `=${expr.type.kind} ${label}(${parts.join(' ')})`;
}

export function add(facts: Map<string, Value>, key: string, value: Value | undefined): void {
  if (value !== undefined) facts.set(key, both(facts.get(key), value)!);
}

export function allOf(a: Facts, b: Facts): Facts {
  if (a.size === 0 || b.size === 0 || a === b) return a.size === 0 ? b : a;
  const facts = new Map(a);
  for (const [key, value] of b) add(facts, key, value);
  return facts;
}

/** The facts that are true if at least one of these sets of facts is. */
export function oneOf([first = NO_FACTS, ...others]: Facts[]): Facts {
  const facts = new Map<string, Value>();
  for (const [key, value] of first) {
    const common = others.reduce<Value | undefined>((sum, other) => either(sum, other.get(key)), value);
    if (common !== undefined) facts.set(key, common);
  }
  return facts;
}

export const rootOf = (key: string): string => (key.includes('.') ? key.slice(0, key.indexOf('.')) : key);

/** Renames the root of each key with `names`, and drops the facts for which that gives undefined. */
export function renamed(facts: Facts, names: (root: string) => string | undefined): Facts {
  if (facts.size === 0) return facts;
  const moved = new Map<string, Value>();
  for (const [key, value] of facts) {
    const root = rootOf(key);
    const name = names(root);
    if (name !== undefined) add(moved, name + key.slice(root.length), value);
  }
  return moved;
}

/** The facts about `from`, as facts about the columns of `to` in the same positions. */
export function byPosition(facts: Facts, from: Column[], to: (Column | undefined)[]): Facts {
  return renamed(facts, (root) => {
    const id = Number(root);
    const column = to[from.findIndex((one) => one.id === id)];
    return column && keyOfColumn(column);
  });
}

/**
 * The facts keyed by the lower-case names of `columns`, including the unknown columns that an `isRest` column stands
 * for.
 */
export function byName(facts: Facts, columns: Column[]): Map<string, Value> {
  const named = new Map<string, Value>();
  for (const [key, value] of facts) {
    const [root, field, deeper] = key.split('.');
    const column = columns.find(({ id }) => id === Number(root));
    const name = column?.isRest ? (deeper ? undefined : field) : field ? undefined : column?.name;
    if (name !== undefined) named.set(name.toLowerCase(), value);
  }
  return named;
}

/** The reverse of `byName`. */
export function ofNamed(named: Facts, columns: Column[]): Facts {
  const rests = columns.filter(({ isRest }) => isRest);
  return renamed(named, (name) => {
    const column = columns.find((one) => one.name?.toLowerCase() === name);
    return column ? keyOfColumn(column) : rests.length === 1 ? `${keyOfColumn(rests[0]!)}.${name}` : undefined;
  });
}
