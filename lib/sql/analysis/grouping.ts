import type * as ast from '../syntax/ast.ts';
import { isGroupable, typeName } from '../types.ts';
import { newColumn, reference, report, spend, type Context } from './context.ts';
import { sameExpression } from './same-expression.ts';
import type { Column, Computed, Expr } from './tree.ts';
import { isPath, isScan, outerColumns, replaceChildren, type Node } from './walk.ts';

function describePath(path: Expr): string {
  if (path.kind === 'column') return path.column.name ?? '';
  const head = path.kind === 'field' ? describePath(path.of) : '';
  return `${head}${head && '.'}${(path as Expr & { kind: 'field' }).name ?? ''}`;
}

function rootOf(path: Expr): Column {
  return path.kind === 'field' ? rootOf(path.of) : (path as Expr & { kind: 'column' }).column;
}

/**
 * The keys of a GROUP BY or a SELECT DISTINCT. Expressions are first resolved against the rows before grouping, and
 * then `apply` rewrites them to read the keys.
 */
export class Keys {
  readonly list: Computed[] = [];
  /** The columns that do not outlast the grouping. */
  readonly inputs: Set<Column>;
  /** Some key could not be resolved for sure, so a column of unknown type may be one. */
  isInDoubt = false;
  /** A key has an error, and may have been meant to be any column. */
  isBroken = false;
  /** There are several grouping sets. */
  hasSets = false;
  private readonly context: Context;
  private readonly byColumn = new Map<Column, Column>();
  private readonly others: Computed[] = [];
  /** What is wrong with a column that is no key. */
  private readonly complaint: (name: string) => string;

  constructor(inputs: Column[], context: Context, complaint: (name: string) => string) {
    this.inputs = new Set(inputs);
    this.context = context;
    this.complaint = complaint;
  }

  find(value: Expr): Column | undefined {
    if (value.kind === 'column') return this.byColumn.get(value.column);
    spend(this.context, this.others.length >> 4);
    for (const key of this.others) if (sameExpression(key.value, value)) return key.column;
    return undefined;
  }

  register(key: Computed): void {
    const { value } = key;
    this.list.push(key);
    if (value.kind === 'column') this.byColumn.set(value.column, key.column);
    else this.others.push(key);
    if (value.kind === 'unknown' || key.column.isRest || (value.kind === 'column' && value.column.isRest))
      this.isInDoubt = true;
  }

  /** Gives the column of the key, which is new unless the same one is there already. */
  add(value: Expr, name: string | undefined, span: ast.Span): Column {
    if (!isGroupable(value.type)) {
      report(this.context, span, `Grouping by expressions of type ${typeName(value.type)} is not allowed`);
    }
    const found = this.find(value);
    if (found) return found;
    const column = newColumn(name, value.type);
    this.register({ column, value });
    return column;
  }

  /** Rewrites `value` in place, and reports each column in it that is no key. */
  apply(value: Expr): Expr {
    return this.rewrite(value, false) as Expr;
  }

  /** With several grouping sets, an expression of grouped columns is computed from them, even if it is a key too. */
  private isMadeOfKeys(value: Expr): boolean {
    return this.hasSets && outerColumns(value).every((column) => !this.inputs.has(column) || this.byColumn.has(column));
  }

  private rewrite(node: Node, isQuiet: boolean): Node {
    if (node.kind === 'literal') return node;
    spend(this.context, 1);
    const key = isScan(node) ? undefined : this.find(node);
    if (key && (isPath(node) || !this.isMadeOfKeys(node as Expr))) return reference(key, node.span);
    if (isPath(node)) return this.rewritePath(node as Expr, isQuiet);
    // What is not known may be an aggregate, or a name from outside.
    const isDoubtful = node.kind === 'unknown' || (node.kind === 'routine call' && !node.routine);
    replaceChildren(node, (child) => this.rewrite(child, isQuiet || isDoubtful) as typeof child);
    return node;
  }

  /** A path that is no key may start with one. */
  private rewritePath(path: Expr, isQuiet: boolean): Expr {
    const root = rootOf(path);
    if (!this.inputs.has(root)) return path;
    for (let step = path; step.kind === 'field'; step = step.of) {
      const key = this.find(step.of);
      if (!key) continue;
      step.of = reference(key, step.of.span);
      return path;
    }
    const isUnsure =
      path.type.kind === 'UNKNOWN' && (this.isInDoubt || (path.kind === 'column' && this.list.length > 0));
    if (!isQuiet && !isUnsure && !this.isBroken)
      report(this.context, path.span, this.complaint(describePath(path) || '*'));
    return path;
  }
}
