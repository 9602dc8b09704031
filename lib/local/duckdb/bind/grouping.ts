import { attempt, fail } from '../../../sql/error.ts';
import type { Call, Expr, GroupBy } from '../tree.ts';
import { INT64, isGroupable, typeName } from '../../../sql/types.ts';
import { bindAggregate } from './aggregates.ts';
import { bindExpr, namesIn, plain, type Grouping, type Scope, type SortKey } from './scope.ts';
import { hasAggregate, hasWindow, referencedItem, type Item } from './select-items.ts';
import { Stage } from './stage.ts';
import type { Typed } from '../emit/fragment.ts';

const shapeOf = (expr: Expr): string => (expr.kind === 'call' ? expr.name.toUpperCase() : expr.kind);

/** Binds, and gives the SQL with the names made on the way renumbered, so that equal expressions compare equal. */
function canonical(scope: Scope, bind: () => Typed): [Typed, string] {
  const first = scope.binder.count;
  const value = bind();
  const seen = new Map<string, number>();
  const text = value.sql.replace(/"@(?:(\d+)|\w+)"/g, (name, id?: string) => {
    if (id && Number(id) < first) return name;
    return `#${seen.get(name) ?? seen.set(name, seen.size).size - 1}`;
  });
  return [value, text];
}

/** The aggregate that orders groups by their first rows, where one number orders the rows. */
export function firstPosition([only, ...others]: SortKey[]): Typed | undefined {
  const isPosition =
    only && others.length === 0 && !only.descending && !only.isPartial && only.value.type.kind === 'INT64';
  return isPosition ? { sql: `min(${only.value.sql})`, type: INT64 } : undefined;
}

/** The GROUP BY of one SELECT, and the aggregates over it. */
export class Groups implements Grouping {
  readonly keys = new Map<string, Typed>();
  /** The select items that are keys themselves. */
  readonly items = new Map<Item, Typed>();
  /** Groups come in the order of their first rows, where the input has one. */
  readonly order: SortKey[] = [];
  private readonly shapes = new Set<string>();
  private readonly sets: Typed[][];
  private readonly input: Stage;
  private readonly output: Stage;
  private readonly inputOrder: SortKey[];

  constructor(groupBy: GroupBy | undefined, items: Item[], scope: Scope, order: SortKey[]) {
    this.input = new Stage(scope.binder);
    this.output = new Stage(scope.binder);
    this.inputOrder = order;
    if (groupBy === 'ALL') {
      const candidates = items.filter((item) => !hasAggregate(item.expr) && !hasWindow(item.expr));
      const first = scope.binder.count;
      const readsRows = (item: Item): boolean => namesIn(item.bind(scope).sql).some((id) => id < first);
      this.sets = [candidates.filter(readsRows).map((item) => this.addItem(item, scope))];
    } else {
      this.sets = (groupBy?.sets ?? [[]]).map((set) => set.map((expr) => this.addExpr(expr, items, scope)));
    }
    const first = this.keys.size > 0 && this.sets.length === 1 && firstPosition(order);
    if (first) this.order.push({ value: this.output.add(first) });
  }

  private addKey(expr: Expr | undefined, scope: Scope, bind: () => Typed): Typed {
    const [value, text] = canonical(scope, bind);
    if (!isGroupable(value.type))
      fail(`Grouping by expressions of type ${typeName(value.type)} is not allowed`, expr?.line);
    const key = this.keys.get(text) ?? this.input.add(value, true);
    this.keys.set(text, key).set(value.sql, key);
    if (expr && !['name', 'field', 'literal', 'null'].includes(expr.kind)) this.shapes.add(shapeOf(expr));
    return key;
  }

  private addItem(item: Item, scope: Scope): Typed {
    const key = this.items.get(item) ?? this.addKey(item.expr, scope, () => item.bind(scope));
    this.items.set(item, key);
    return key;
  }

  private addExpr(expr: Expr, items: Item[], scope: Scope): Typed {
    const item = referencedItem(expr, items, scope);
    return item ? this.addItem(item, scope) : this.addKey(expr, scope, () => bindExpr(expr, scope));
  }

  /** With several grouping sets, an expression of grouped columns is computed from them, even if it is a key too. */
  match(expr: Expr, scope: Scope): Typed | undefined {
    if (!this.shapes.has(shapeOf(expr)) || hasAggregate(expr) || hasWindow(expr)) return undefined;
    return (
      (this.sets.length > 1 ? attempt(() => bindExpr(expr, plain(scope))) : undefined) ??
      attempt(() => this.keyFor(expr, scope))
    );
  }

  private keyFor(expr: Expr, scope: Scope): Typed | undefined {
    return this.keys.get(canonical(scope, () => bindExpr(expr, { ...plain(scope), ungrouped: this }))[1]);
  }

  /** `rows` resolves names before grouping, and `grouped` after. */
  aggregate(call: Call, rows: Scope, grouped: Scope): Typed {
    if (call.name.toUpperCase() !== 'GROUPING' || this.keys.size === 0) {
      return this.output.add(bindAggregate(call, { scope: rows, stage: this.input, order: this.inputOrder }));
    }
    const { sql } =
      call.args.length === 1
        ? (this.keyFor(call.args[0]!, grouped) ?? bindExpr(call.args[0]!, grouped))
        : fail('GROUPING takes one argument');
    if (![...this.keys.values()].some((key) => key.sql === sql))
      fail('The argument of GROUPING must appear in GROUP BY');
    return this.output.add({ sql: `grouping(${sql})::BIGINT`, type: INT64 });
  }

  over(from: string): string {
    const list = (keys: Iterable<Typed>): string[] => [...new Set([...keys].map((key) => key.sql))];
    const sets = this.sets.map((set) => `(${list(set).join(', ')})`);
    const columns = [...list(this.keys.values()), ...this.output.list].join(', ') || 'count(*)';
    const groupBy = sets.length > 1 ? `GROUPING SETS (${sets.join(', ')})` : list(this.sets[0]!).join(', ') || '()';
    return `(SELECT ${columns} FROM ${this.input.over(from)} GROUP BY ${groupBy})`;
  }
}
