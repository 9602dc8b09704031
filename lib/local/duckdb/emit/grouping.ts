import type {
  AggregateCall,
  AggregateScan,
  Expr,
  PivotScan,
  RoutineCall,
  ScanOf,
  WindowScan,
} from '../../../sql/analysis/tree.ts';
import { refuse } from '../../../sql/error.ts';
import { arrayOf, INT64, structOf, type Type } from '../../../sql/types.ts';
import { derive, isVolatile, orderSql, structFrom, type Fragment, type SortKey } from '../fragments/fragment.ts';
import { aggregateSql, emitAggregateCall, emitWindowCall, partitionSql, restricted, type Input } from './aggregates.ts';
import { emitRelation, placed, setColumns, type Emitter, type Rows } from './emitter.ts';
import { asParameters, callJavaScript, emitBody } from './routines.ts';
import { rowsOf, select, SelectList, selectSql } from './rows.ts';

// The scans that look at many rows at once: GROUP BY, DISTINCT, PIVOT and windows.

/** The aggregate that orders groups by their first rows, where one number orders the rows. */
function firstPosition([only, ...others]: SortKey[]): Fragment | undefined {
  const isPosition =
    only && others.length === 0 && !only.descending && !only.isPartial && only.value.type.kind === 'INT64';
  if (!isPosition) return undefined;
  // NULL sorts first, and DuckDB's min passes over it.
  const { sql } = only.value;
  return derive(`CASE WHEN count(${sql}) = count(*) THEN min(${sql}) END`, INT64, []);
}

/** Two levels: one makes columns of the keys and arguments, and the next groups them. */
class Groups {
  private readonly results: SelectList;
  private readonly arguments: SelectList;
  private readonly windows: SelectList;
  private readonly keys: string[] = [];
  private readonly rows: Rows;
  private readonly emitter: Emitter;

  constructor(rows: Rows, emitter: Emitter) {
    this.rows = rows;

    this.emitter = emitter;
    this.arguments = new SelectList(emitter);
    this.windows = new SelectList(emitter);
    this.results = new SelectList(emitter);
  }

  readonly column = (value: Fragment): Fragment => this.arguments.add(value);

  /** For after the last `addKey`. */
  readonly overGroup = (call: string, type: Type): Fragment =>
    this.windows.add(derive(`${call} OVER (${partitionSql(this.keys)})`, type, []));

  addKey(value: Fragment): Fragment {
    const key = this.arguments.addUnique(value);
    this.keys.push(key.sql);
    return key;
  }

  private addBuiltIn(call: AggregateCall, input: Input): Fragment {
    const { emitter, results } = this;
    if (call.name !== 'GROUPING') return results.add(emitAggregateCall(call, input, emitter));
    return results.add(derive(`grouping(${emitter.expr(call.args[0]!).sql})::BIGINT`, INT64, []));
  }

  /** The function is given all of a group's rows at once. */
  private addJavaScript(call: RoutineCall, args: Fragment[], { of, order }: Input): Fragment {
    const { parameters } = call.routine!.definition;
    const columns = asParameters(call, args).map((arg, i) => (parameters[i]!.notAggregate ? arg : this.column(arg)));
    const varying = columns.filter((_, i) => !parameters[i]!.notAggregate);
    const row = structFrom(varying, structOf(varying.map(({ type }) => ({ name: undefined, type }))));
    const rows = this.results.add(derive(of('list', row.sql + orderSql(order)), arrayOf(row.type), []));
    return callJavaScript(call, [rows, ...columns.filter((_, i) => parameters[i]!.notAggregate)], this.emitter);
  }

  /** For a built-in function it gives a column, and for a user's an expression of such columns. */
  addAggregate(call: Expr, how: Pick<Input, 'of' | 'overGroup'>): Fragment {
    const { emitter } = this;
    const input = { column: this.column, order: this.rows.order, ...how };
    if (call.kind === 'aggregate call') return this.addBuiltIn(call, input);
    if (call.kind !== 'routine call' || !call.routine) return emitter.expr(call);

    return placed(call, emitter, () => {
      const args = call.args.map((arg) => emitter.expr(arg));
      if (!call.body) return this.addJavaScript(call, args, input);
      if (args.some(isVolatile)) refuse('A random argument to an aggregate function of your own');
      const { aggregate } = emitter;
      emitter.aggregate = (inner) => this.addBuiltIn(inner, input);
      const value = emitBody(call, args, emitter);
      emitter.aggregate = aggregate;
      return value;
    });
  }

  /** Groups come in the order of their first rows, where the input has one. */
  finish(sets?: Fragment[][]): Rows {
    const { keys, results } = this;
    const first = keys.length > 0 && !sets ? firstPosition(this.rows.order) : undefined;
    const order = first ? [{ value: results.add(first), nulls: this.rows.order[0]!.nulls }] : [];
    const listed = sets?.map((set) => `(${set.map(({ sql }) => sql).join(', ')})`);
    const groupBy = listed ? `GROUPING SETS (${listed.join(', ')})` : keys.join(', ') || '()';
    const list = [...keys, ...results.items];
    return rowsOf(
      `${selectSql(list.length > 0 ? list : ['count(*)'], this.windows.extend(this.arguments.extend(this.rows)))} GROUP BY ${groupBy}`,
      order,
    );
  }
}

/** Gives `scan` its columns. A value that is not yet a column needs one more level. */
function withValues(scan: AggregateScan | PivotScan, values: Fragment[], rows: Rows, emitter: Emitter): Rows {
  const relation = values.every(({ isPlain }) => isPlain) ? { ...rows, values } : select(values, rows, emitter);
  setColumns(emitter, scan.columns, relation.values);
  return relation;
}

export function emitAggregate(scan: AggregateScan, emitter: Emitter): Rows {
  const groups = new Groups(emitter.scan(scan.input), emitter);
  const keys = scan.keys.map(({ value }) => groups.addKey(emitter.expr(value)));
  setColumns(emitter, scan.columns, keys);
  const how = { of: aggregateSql, overGroup: scan.sets ? undefined : groups.overGroup };
  const aggregates = scan.aggregates.map(({ value }) => groups.addAggregate(value, how));
  const sets = scan.sets?.map((set) => set.map((column) => emitter.columns.get(column)!));
  return withValues(scan, [...keys, ...aggregates], groups.finish(sets), emitter);
}

export function emitDistinct({ input, columns }: ScanOf<'distinct'>, emitter: Emitter): Rows {
  const relation = emitRelation(input, emitter);
  const groups = new Groups(relation, emitter);
  const keys = relation.values.map((value) => groups.addKey(value));
  setColumns(emitter, columns, keys);
  return groups.finish();
}

export function emitPivot(scan: PivotScan, emitter: Emitter): Rows {
  const groups = new Groups(emitter.scan(scan.input), emitter);
  const { volatileCount } = emitter;
  const keys = scan.keys.map(({ value }) => groups.addKey(emitter.expr(value)));
  const subject = groups.column(emitter.expr(scan.subject));
  const cells = scan.cells.map(({ aggregate, match }) => {
    const condition = `${subject.sql} IS NOT DISTINCT FROM ${emitter.expr(match).sql}`;
    return groups.addAggregate(aggregate, { of: restricted(aggregateSql, condition) });
  });
  if (emitter.volatileCount > volatileCount) refuse('A random value in PIVOT');
  return withValues(scan, [...keys, ...cells], groups.finish(), emitter);
}

export function emitWindow({ input, calls }: WindowScan, emitter: Emitter): Rows {
  const rows = emitter.scan(input);
  const [operands, earlier, results] = [new SelectList(emitter), new SelectList(emitter), new SelectList(emitter)];
  const given: Input = { column: (value) => operands.add(value), order: rows.order, of: aggregateSql };
  for (const { column, value } of calls) {
    const call = value.kind === 'window call' ? emitWindowCall(value, given, earlier, emitter) : emitter.expr(value);
    emitter.columns.set(column, results.add(call));
  }
  return results.extend(earlier.extend(operands.extend(rows)));
}
