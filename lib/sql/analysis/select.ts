import type * as ast from '../syntax/ast.ts';
import { isGroupable, typeName } from '../types.ts';
import { resolveCondition, sortKey } from './arguments.ts';
import { invalid, reference, report, spend, unknownValue, type Context, type Relation } from './context.ts';
import { Keys } from './grouping.ts';
import { impliedName } from './literals.ts';
import { columnNames, computedAs, extend, findRange, project, rowOf, type Source } from './names.ts';
import { sameExpression } from './same-expression.ts';
import { scopeOver, type AggregateCollector, type Aliases, type Scope } from './scope.ts';
import {
  copyPath,
  needBy,
  resolveItems,
  STAGE,
  type CallCounts,
  type Item,
  type Stage,
  type Staged,
} from './select-items.ts';
import type { Column, Computed, Expr, FilterScan, Scan, SortKey } from './tree.ts';
import { outerColumns } from './walk.ts';

/** A SELECT after its FROM. */
export type Clauses = ast.SelectList & Pick<ast.Select, 'where' | 'groupBy' | 'having' | 'qualify'>;

const NO_WINDOWS: ast.NamedWindow[] = [];

export function filter(input: Scan, condition: Expr | undefined, clause: FilterScan['clause']): Scan {
  return condition ? { kind: 'filter', span: condition.span, columns: input.columns, input, clause, condition } : input;
}

export function withWindows(input: Scan, calls: Computed[], span: ast.Span): Scan {
  if (calls.length === 0) return input;
  return { kind: 'window', span, columns: input.columns.concat(calls.map(({ column }) => column)), input, calls };
}

export const sorted = (input: Scan, keys: SortKey[], span: ast.Span): Scan => ({
  kind: 'sort',
  span,
  columns: input.columns,
  input,
  keys,
});

/**
 * One SELECT. Each clause is resolved once, against the rows of FROM, while the aggregate and window calls in it are
 * taken out. If the query turns out to group, what remains is then rewritten to read the keys.
 */
class SelectBlock {
  private readonly syntax: Clauses;
  private readonly source: Source;
  private readonly outer: Scope;
  private readonly context: Context;
  private readonly aggregates: Computed[] = [];
  private readonly windows: Computed[] = [];
  private readonly counts: CallCounts = { aggregates: 0, windows: 0 };
  /** It calls a function that is not known, and so may group without saying so. */
  private mayAggregate = false;
  private items: Item[] | undefined;
  private itemsByKey: Map<string, Item[]> | undefined;
  private readonly listScope: Scope;

  constructor(syntax: Clauses, source: Source, outer: Scope) {
    this.syntax = syntax;
    this.source = source;
    this.outer = outer;
    this.context = outer.context;
    this.listScope = this.scopeFor('SELECT', undefined);
  }

  private rowScope(clause: string, aliasesBy?: Stage): Scope {
    const scope = scopeOver(this.source.names, this.outer, clause);
    if (aliasesBy !== undefined) scope.aliases = this.aliases(aliasesBy, scope);
    return scope;
  }

  /** After the select list, a repeated call is the same column, which SELECT DISTINCT with ORDER BY relies on. */
  private collect(list: Computed[], call: Expr): Expr {
    let found = this.items && list.find(({ value }) => sameExpression(value, call));
    if (this.items) spend(this.context, list.length >> 4);
    if (!found) list.push((found = computedAs(undefined, call)));
    return reference(found.column, call.span);
  }

  /** `aliasesBy` is the stage at which the clause is evaluated, if it sees the select list's aliases. */
  private scopeFor(clause: string, aliasesBy: Stage | undefined): Scope {
    const seen = (stage: Stage): Stage | undefined => (aliasesBy === undefined ? undefined : stage);
    const aggregates: AggregateCollector = {
      scope: this.rowScope('another aggregate', seen(STAGE.grouping)),
      add: (call) => {
        this.counts.aggregates++;
        return this.collect(this.aggregates, call);
      },
      doubt: () => void (this.mayAggregate = true),
      isPrivate: this.syntax.privacy !== undefined,
    };
    const scope = this.rowScope(clause, aliasesBy);
    scope.aggregates = aggregates;
    if (aliasesBy === STAGE.having) return scope;
    const inner = this.rowScope('another analytic function', seen(STAGE.windows));
    inner.aggregates = aggregates;
    scope.windows = {
      scope: inner,
      add: (call) => {
        this.counts.windows++;
        return this.collect(this.windows, call);
      },
      named: this.syntax.windows ?? NO_WINDOWS,
      namedScope: aliasesBy === undefined ? inner : this.listScope.windows!.scope,
    };
    return scope;
  }

  private itemNamed(key: string, span: ast.Span): Item | undefined {
    this.itemsByKey ??= groupByKey(this.items!);
    const [first, ...others] = this.itemsByKey.get(key) ?? [];
    const isSame = ({ value }: Item): boolean => value.type.kind === 'UNKNOWN' || sameExpression(value, first!.value);
    if (!others.every(isSame)) report(this.context, span, `Column name ${first!.column.name} is ambiguous`);
    return first;
  }

  /** An item as a clause that is evaluated at `stage` reads it. */
  private use(item: Item, stage: Stage, span: ast.Span, scope: Scope): Expr {
    const kind =
      item.hasWindow && stage <= STAGE.windows
        ? 'an analytic'
        : item.hasAggregate && stage === STAGE.grouping && 'an aggregate';
    if (kind) {
      const name = item.column.name ?? 'This column';
      return invalid(this.context, span, `${name} holds ${kind} function, which is not allowed in ${scope.clause}`);
    }
    if (stage > STAGE.grouping) {
      needBy(item, stage);
      return reference(item.column, span);
    }
    // The item itself is computed after grouping, so this use needs a value of its own.
    if (item.struct) item.struct.stage = STAGE.grouping;
    if (item.syntax) return this.context.expr(item.syntax, this.rowScope(scope.clause));
    return copyPath(item.value);
  }

  private aliases(stage: Stage, scope: Scope): Aliases {
    return {
      find: (key, span, isQualifier) => {
        const item = this.itemNamed(key, span);
        if (!item) return undefined;
        const { kind } = item.column.type;
        const hasFields =
          kind === 'STRUCT' || kind === 'JSON' || (kind === 'UNKNOWN' && !findRange(this.source.names, key));
        return !isQualifier || hasFields ? this.use(item, stage, span, scope) : undefined;
      },
      spellings: () => this.items!.map(({ column }) => column.name),
    };
  }

  /** The item that a position or a bare alias names. Null if a position cannot be told, or is wrong. */
  private referencedItem(syntax: ast.Expr, clause: string): Item | undefined | null {
    if (syntax.kind === 'name') return this.itemNamed(syntax.name.toLowerCase(), syntax);
    if (syntax.kind !== 'literal' || syntax.type !== 'INT64') return undefined;
    return itemAt(this.items!, syntax, clause, this.context) ?? null;
  }

  private groupByItem(item: Item, keys: Keys, span: ast.Span, keyOf: Map<Item, Column>): Column {
    const kind = item.hasAggregate ? 'an aggregate' : item.hasWindow && 'an analytic';
    if (kind) {
      keys.isBroken = true;
      const problem = `Column ${item.column.name ?? ''} holds ${kind} function, which is not allowed in GROUP BY`;
      return keys.add(invalid(this.context, span, problem.replace('  ', ' ')), undefined, span);
    }
    if (item.struct) {
      item.struct.stage = STAGE.grouping;
      keys.inputs.add(item.struct.column);
    }
    if (item.column.isRest) keys.isInDoubt = true;
    const column = keyOf.get(item) ?? keys.add(item.value, item.column.name, span);
    keyOf.set(item, column);
    return column;
  }

  private groupByKey(syntax: ast.Expr, keys: Keys, keyOf: Map<Item, Column>): Column {
    const { context } = this;
    const count = context.problems.length;
    const item = this.referencedItem(syntax, 'GROUP BY');
    if (item) return this.groupByItem(item, keys, syntax, keyOf);
    const value = item === null ? unknownValue(syntax) : context.expr(syntax, this.rowScope('GROUP BY'));
    if (syntax.kind === 'literal' && item !== null) report(context, syntax, 'Cannot GROUP BY literal values');
    if (item === null || context.problems.length > count) keys.isBroken = true;
    return keys.add(value, impliedName(syntax), syntax);
  }

  private resolveGroupBy(keys: Keys, keyOf: Map<Item, Column>): Column[][] | undefined {
    const { groupBy } = this.syntax;
    if (!groupBy?.all) {
      const columns = groupBy?.keys.map((key) => this.groupByKey(key, keys, keyOf)) ?? [];
      const sets = groupBy?.sets?.map((set) => [...new Set(set.map((at) => columns[at]!))]);
      keys.hasSets = sets !== undefined && sets.length > 1;
      return keys.hasSets ? sets : undefined;
    }
    const readsRows = ({ value }: Staged): boolean => outerColumns(value).some((column) => keys.inputs.has(column));
    for (const item of this.items!) {
      if (item.hasAggregate || item.hasWindow || !readsRows(item.struct ?? item)) continue;
      this.groupByItem(item, keys, item.value.span, keyOf);
    }
    return undefined;
  }

  private checkGroupingCalls(keys: Keys): void {
    for (const { value } of this.aggregates) {
      if (value.kind !== 'aggregate call' || value.name !== 'GROUPING') continue;
      const [arg] = value.args as [Expr];
      const key = keys.find(arg);
      if (key) value.args = [reference(key, arg.span)];
      else if (!keys.isInDoubt && arg.kind !== 'unknown') {
        report(this.context, arg.span, 'The argument of GROUPING must appear in GROUP BY');
      }
    }
  }

  private resolveOrdering(key: ast.Ordering, scope: Scope): SortKey {
    const item = this.referencedItem(key.value, 'ORDER BY');
    if (item === null) return sortKey(unknownValue(key), key, scope);
    return sortKey(item ? reference(item.column, key.value) : this.context.expr(key.value, scope), key, scope);
  }

  resolve(orderBy: ast.Ordering[] | undefined, hasFrom: boolean): Relation {
    const { syntax, context, source } = this;
    const where = syntax.where && resolveCondition(syntax.where, this.rowScope('WHERE'));
    const items = resolveItems(syntax.items, this.listScope, this.counts, hasFrom);
    this.items = items;
    const selected = items.map((item) => item.value);

    let having = syntax.having && resolveCondition(syntax.having, this.scopeFor('HAVING', STAGE.having));
    let qualify = syntax.qualify && resolveCondition(syntax.qualify, this.scopeFor('QUALIFY', STAGE.qualify));
    const orderScope = orderBy && this.scopeFor('ORDER BY', STAGE.result);
    const order = orderBy?.map((key) => this.resolveOrdering(key, orderScope!)) ?? [];
    const isGrouped = syntax.groupBy !== undefined || this.aggregates.length > 0;
    if (having && !isGrouped && !this.mayAggregate) {
      report(context, syntax.having!, 'The HAVING clause requires GROUP BY or aggregation to be present');
    }
    if (qualify && this.windows.length === 0 && !this.mayAggregate && qualify.type.kind !== 'UNKNOWN') {
      report(context, syntax.qualify!, 'The QUALIFY clause requires an analytic function to be present');
    }

    const structs = [...new Set(items.flatMap((item) => item.struct ?? []))];
    let scan = filter(source.scan, where, 'WHERE');
    let hasSets = false;
    if (isGrouped) {
      const keys = new Keys(source.scan.columns, context, (name) => `${name} is neither grouped nor aggregated`);
      const keyOf = new Map<Item, Column>();
      const sets = this.resolveGroupBy(keys, keyOf);
      hasSets = sets !== undefined;
      this.checkGroupingCalls(keys);
      const early = structs.filter(({ stage }) => stage === STAGE.grouping);
      for (const { column } of early) keys.inputs.add(column);
      for (const struct of structs) if (struct.stage !== STAGE.grouping) struct.value = keys.apply(struct.value);
      for (const item of items) {
        const key = keyOf.get(item);
        item.value = key ? reference(key, item.value.span) : keys.apply(item.value);
      }
      for (const late of [...this.windows, ...order]) late.value = keys.apply(late.value);
      having &&= keys.apply(having);
      qualify &&= keys.apply(qualify);
      const { aggregates } = this;
      const columns = [...keys.list, ...aggregates].map(({ column }) => column);
      scan = {
        kind: 'aggregate',
        span: syntax,
        columns,
        input: extend(scan, early, syntax),
        keys: keys.list,
        sets,
        aggregates,
      };
    }

    const computeFor = (stage: Stage, input: Scan): Scan => {
      const isDue = (value: Staged): boolean => value.stage === stage;
      return extend(
        extend(input, structs.filter(isDue), syntax),
        stage === STAGE.result ? [] : items.filter(isDue),
        syntax,
      );
    };
    if (having) scan = filter(computeFor(STAGE.having, scan), having, 'HAVING');
    if (this.windows.length > 0 || qualify) scan = withWindows(computeFor(STAGE.windows, scan), this.windows, syntax);
    if (qualify) scan = filter(computeFor(STAGE.qualify, scan), qualify, 'QUALIFY');
    scan = this.finish(computeFor(STAGE.result, scan), order);
    return this.shape(scan, hasSets ? undefined : selected);
  }

  /** The select list itself, DISTINCT and ORDER BY. */
  private finish(input: Scan, order: SortKey[]): Scan {
    const { syntax, context } = this;
    const items = this.items!;
    const columns = items.map(({ column }) => column);
    const computed = items.filter(({ stage }) => stage === STAGE.result);
    if (!syntax.distinct && order.length > 0) {
      return {
        kind: 'project',
        span: syntax,
        columns,
        input: sorted(extend(input, computed, syntax), order, syntax),
        computed: [],
      };
    }
    const output: Scan = { kind: 'project', span: syntax, columns, input, computed };
    if (!syntax.distinct) return output;
    for (const { column, value } of items) {
      if (isGroupable(column.type)) continue;
      const what = `Column ${column.name ?? columns.indexOf(column) + 1} of type ${typeName(column.type)}`;
      report(context, value.span, `${what} cannot be used in SELECT DISTINCT`);
    }
    const distinct: Scan = { kind: 'distinct', span: syntax, columns, input: output };
    if (order.length === 0) return distinct;
    const hidden = input.columns.filter((column) => !columns.includes(column));
    const keys = new Keys(
      hidden,
      context,
      (name) => `ORDER BY reads ${name || 'a value'}, which is not visible after SELECT DISTINCT`,
    );
    for (const item of items) keys.register(item);
    for (const key of order) key.value = keys.apply(key.value);
    return sorted(distinct, order, syntax);
  }

  private shape(scan: Scan, selected: Expr[] | undefined): Relation {
    const { syntax } = this;
    if (syntax.as === 'VALUE' && scan.columns.filter((column) => !column.isRest).length > 1) {
      report(this.context, syntax, 'SELECT AS VALUE query must have exactly one column');
    }
    if (syntax.as !== 'STRUCT') return { scan, isValueTable: syntax.as === 'VALUE', selected };
    const row = rowOf(columnNames(scan.columns).entries, syntax);
    const struct = row.kind === 'struct' && selected ? { ...row, items: selected } : undefined;
    return { scan: project(scan, [computedAs(undefined, row)], syntax), isValueTable: true, selected: [struct] };
  }
}

function groupByKey(items: Item[]): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    if (item.key === undefined) continue;
    const group = groups.get(item.key);
    if (group) group.push(item);
    else groups.set(item.key, [item]);
  }
  return groups;
}

/** The column at a position, as in `ORDER BY 2`. Undefined if columns that are not known stand in the list. */
export function itemAt<T extends { column: Column }>(
  items: T[],
  position: ast.Literal,
  clause: string,
  context: Context,
): T | undefined {
  const at = Number(position.value);
  const restAt = items.findIndex(({ column }) => column.isRest);
  if (restAt >= 0 && at > restAt) return undefined;
  if (!items[at - 1]) report(context, position, `${clause} ${at} is out of range: there are ${items.length} columns`);
  return items[at - 1];
}

export function resolveSelect(syntax: Clauses, source: Source, outer: Scope, orderBy?: ast.Ordering[]): Relation {
  return new SelectBlock(syntax, source, outer).resolve(orderBy, source.scan.kind !== 'single row');
}
