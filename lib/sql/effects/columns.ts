import type * as ast from '../syntax/ast.ts';
import { namesOf } from '../syntax/expressions.ts';
import { visiting } from '../syntax/walker.ts';
import { aliasOf } from './reads.ts';

export type RowChanger = ast.StatementOf<'update' | 'delete' | 'merge'>;

/** A column that an UPDATE, DELETE or MERGE names, in lower case. */
export interface ColumnName {
  name: string;
  /** `either` has no table's alias before it in a statement that has other tables. */
  of: 'target' | 'source' | 'either';
}

function aliasesIn(from: ast.From | undefined): string[] {
  if (!from) return [];
  if (from.kind === 'join') return [...aliasesIn(from.left), ...aliasesIn(from.right)];
  if (from.kind === 'table') return [aliasOf(from)];
  return from.alias ? [from.alias.name.toLowerCase()] : [];
}

/** Tells whose columns a statement names, as far as that can be done without the tables' schemas. */
export class ColumnFinder {
  private readonly target: string;
  private readonly sources: string[];
  private readonly unqualified: ColumnName['of'];

  constructor(statement: RowChanger) {
    const from =
      statement.kind === 'merge' ? statement.source : statement.kind === 'update' ? statement.from : undefined;
    this.target = aliasOf(statement.target);
    this.sources = aliasesIn(from);
    this.unqualified = from ? 'either' : 'target';
  }

  /** Those of its subqueries too. */
  columnsIn(expr: ast.Expr): ColumnName[] {
    const columns: ColumnName[] = [];
    visiting((inner) => {
      const [first, second] = namesOf(inner)?.map((name) => name.toLowerCase()) ?? [];
      if (first === undefined) return undefined;
      if (second !== undefined && first === this.target) columns.push({ name: second, of: 'target' });
      else if (second !== undefined && this.sources.includes(first)) columns.push({ name: second, of: 'source' });
      else columns.push({ name: first, of: this.unqualified });
      return 'skip';
    }).expr(expr);
    return columns;
  }

  /** The names of those that may be the target's. */
  targetColumnsIn(expr: ast.Expr): string[] {
    return this.columnsIn(expr).flatMap(({ name, of }) => (of === 'source' ? [] : name));
  }
}

export function assignmentsOf(statement: RowChanger): ast.Assignment[] {
  if (statement.kind !== 'merge') return statement.kind === 'update' ? statement.set : [];
  return statement.clauses.flatMap(({ action }) => (action.kind === 'update' ? action.set : []));
}

/** Whether it computes from a column that it assigns, as `n = n + 1` does. */
export function assignsFromItself(statement: RowChanger): boolean {
  const finder = new ColumnFinder(statement);
  const assignments = assignmentsOf(statement);
  const assigned = new Set(assignments.flatMap(({ target }) => finder.targetColumnsIn(target)));
  return assignments.some(({ value }) => finder.targetColumnsIn(value).some((name) => assigned.has(name)));
}
