import { refuse } from '../../../sql/error.ts';
import type * as Syntax from '../../../sql/syntax/ast.ts';
import { INT64 } from '../../../sql/types.ts';
import type { Expr, From, GroupBy, Query, QueryBody, Select, SetOperation, Star } from '../tree.ts';
import {
  lowerAliased,
  lowerCall,
  lowerExpr,
  type Lowering,
  lowerNames,
  lowerOrderBy,
  lowerPath,
  lowerWindow,
  operator,
} from './expressions.ts';

function lowerJoin({ type, right, on, using }: Syntax.Join, left: From, l: Lowering): From {
  const condition = { on: on && lowerExpr(on, l), using: using && lowerNames(using) };
  return { kind: 'join', type, left, right: lowerFrom(right, l), ...condition, line: l.lineOf(right) };
}

function lowerOperator(
  step: Syntax.TableOperator & Syntax.Span & { alias?: Syntax.Name },
  input: From,
  l: Lowering,
): From {
  const common = { input, alias: step.alias?.name, line: l.lineOf(step) };
  if (step.kind === 'pivot') {
    const [aggregates, values] = [lowerAliased(step.aggregates, l), lowerAliased(step.values, l)];
    return { kind: 'pivot', aggregates, column: lowerExpr(step.column, l), values, ...common };
  }
  if (step.kind !== 'unpivot') refuse(step.kind === 'sample' ? 'TABLESAMPLE' : 'MATCH_RECOGNIZE', common.line);
  const groups = step.groups.map(({ columns, label }) => ({
    columns: columns.map((column) =>
      column.kind === 'name' ? column.name : refuse('A field in UNPIVOT', common.line),
    ),
    label: label && lowerExpr(label, l),
  }));
  const names = { valueNames: lowerNames(step.valueNames), labelName: step.labelName.name };
  return { kind: 'unpivot', includeNulls: step.includeNulls, ...names, groups, ...common };
}

export function lowerFrom(from: Syntax.From, l: Lowering): From {
  const common = { alias: from.alias?.name, line: l.lineOf(from) };
  switch (from.kind) {
    case 'table':
      if (from.asOf) refuse('FOR SYSTEM_TIME', common.line);
      return { kind: 'table', path: lowerPath(from.path), offset: from.offset?.name, ...common };
    case 'unnest':
      return { kind: 'unnest', array: lowerExpr(from.array, l), offset: from.offset?.name, ...common };
    case 'subquery':
      return { kind: 'subquery', query: l.query(from.query), ...common };
    case 'function':
      return { kind: 'function', call: lowerCall(from.call, l), ...common };
    case 'graph':
      return refuse('GRAPH_TABLE', common.line);
    case 'join':
      return lowerJoin(from, lowerFrom(from.left, l), l);
    default:
      return lowerOperator(from, lowerFrom(from.input, l), l);
  }
}

function lowerItems(items: Syntax.SelectItem[], l: Lowering): Select['items'] {
  return items.map((item) => {
    if ('value' in item) return lowerAliased([item], l)[0]!;
    const of = item.of && lowerExpr(item.of, l);
    return { of, except: lowerNames(item.except), replace: lowerAliased(item.replace, l), line: l.lineOf(item) };
  });
}

const lowerWindows = (windows: Syntax.NamedWindow[] | undefined, l: Lowering): Select['windows'] =>
  windows && new Map(windows.map(({ name, window }) => [name.name.toLowerCase(), lowerWindow(window, l)]));

function lowerList(list: Syntax.SelectList, l: Lowering): Select {
  const line = l.lineOf(list);
  if (list.privacy) refuse(`WITH ${list.privacy.kind}`, line);
  const windows = lowerWindows(list.windows, l);
  return { kind: 'select', line, distinct: list.distinct, as: list.as, items: lowerItems(list.items, l), windows };
}

function lowerGroupBy({ all, keys, sets }: Syntax.GroupBy, l: Lowering): GroupBy {
  const lowered = keys.map((key) => lowerExpr(key, l));
  return all ? 'ALL' : { sets: sets?.map((set) => set.map((at) => lowered[at]!)) ?? [lowered] };
}

function lowerSet(set: Syntax.SetOperation, before: QueryBody[], l: Lowering): SetOperation {
  const byName = set.byName && { mode: set.byName.mode, columns: set.byName.columns && lowerNames(set.byName.columns) };
  const inputs = [...before, ...set.inputs.map((input) => lowerBody(input, l))];
  return { kind: 'set', line: l.lineOf(set), operator: set.operator, byName, inputs };
}

function lowerBody(body: Syntax.QueryBody, l: Lowering): QueryBody {
  if (body.kind === 'query') return l.query(body);
  if (body.kind === 'set') return lowerSet(body, [], l);
  if (body.kind === 'from') return select({ from: lowerFrom(body.from, l) });
  return {
    ...lowerList(body, l),
    from: body.from && lowerFrom(body.from, l),
    where: body.where && lowerExpr(body.where, l),
    groupBy: body.groupBy && lowerGroupBy(body.groupBy, l),
    having: body.having && lowerExpr(body.having, l),
    qualify: body.qualify && lowerExpr(body.qualify, l),
  };
}

// Pipe operators are rewritten as ordinary queries. Table aliases last through WHERE, JOIN and one more operator.

/** The rows so far. */
interface Input {
  from: From;
  where?: Expr;
}

const star = (line: number, changes: Partial<Star> = {}): Star => ({ except: [], replace: [], line, ...changes });
const queryOf = (body: QueryBody, rest: Partial<Query> = {}): Query => ({
  kind: 'query',
  line: body.line,
  body,
  ...rest,
});
const inputOf = (query: Query, alias?: string): Input => ({
  from: { kind: 'subquery', query, alias, line: query.line },
});

function select(input: Input, rest: Partial<Select> = {}): Select {
  const { line } = input.from;
  return { kind: 'select', line, items: [star(line)], ...input, ...rest };
}

function lowerAggregate(pipe: Syntax.PipeOf<'aggregate'>, input: Input, l: Lowering): Query {
  const line = l.lineOf(pipe);
  if (pipe.groupBy?.sets) refuse('ROLLUP, CUBE or GROUPING SETS in a pipe', line);
  const keys = pipe.groupBy?.keys ?? [];
  const items = [...keys, ...pipe.items];
  const ordinal = (i: number): Expr => ({ kind: 'literal', type: INT64, value: BigInt(i + 1), line });
  const orderBy = items.flatMap(({ order }, i) => (order ? [{ value: ordinal(i), ...order }] : []));
  const groupBy = { sets: [keys.map((_, i) => ordinal(i))] };
  return queryOf(select(input, { items: lowerAliased(items, l), groupBy }), { orderBy });
}

function lowerPipe(pipe: Syntax.Pipe, input: Input, l: Lowering): Input | Query {
  const line = l.lineOf(pipe);
  const starWith = (changes: Partial<Star>): Query => queryOf(select(input, { items: [star(line, changes)] }));
  const whole = input.where ? inputOf(queryOf(select(input))).from : input.from;
  switch (pipe.kind) {
    case 'join':
      return { from: lowerJoin(pipe, whole, l) };
    case 'select':
      return queryOf({ ...lowerList(pipe, l), ...input });
    case 'order':
      return queryOf(select(input), { orderBy: lowerOrderBy(pipe.orderBy, l) });
    case 'limit':
      return queryOf(select(input), {
        limit: lowerExpr(pipe.limit, l),
        offset: pipe.offset && lowerExpr(pipe.offset, l),
      });
    case 'where': {
      const condition = lowerExpr(pipe.condition, l);
      return { ...input, where: input.where ? operator('AND', line, input.where, condition) : condition };
    }
    case 'extend': {
      const items = [star(line), ...lowerItems(pipe.items, l)];
      return queryOf(select(input, { items, windows: lowerWindows(pipe.windows, l) }));
    }
    case 'assign':
      return starWith({ replace: lowerAliased(pipe.items, l) });
    case 'drop':
      return starWith({ except: lowerNames(pipe.columns) });
    case 'rename':
      return starWith({ rename: pipe.columns.map(({ from, to }) => [from.name, to.name]) });
    case 'distinct':
      return queryOf(select(input, { distinct: true }));
    case 'as':
      return inputOf(queryOf(select(input)), pipe.alias.name);
    case 'aggregate':
      return lowerAggregate(pipe, input, l);
    case 'set':
      return queryOf(lowerSet(pipe, [select(input)], l));
    case 'function':
    case 'with':
      return refuse(`The pipe operator ${pipe.kind === 'with' ? 'WITH' : 'CALL'}`, line);
    default:
      return { from: lowerOperator(pipe, whole, l) };
  }
}

export function lowerQuery(query: Syntax.Query, l: Lowering): Query {
  const { body, orderBy, limit, offset, pipes } = query;
  const common = query.with && {
    recursive: query.with.recursive,
    tables: query.with.tables.map((table) => ({ name: table.name.name, query: l.query(table.query) })),
  };
  const head = { kind: 'query', line: l.lineOf(query), with: common } as const;
  const plain = (): Query => ({
    ...head,
    body: lowerBody(body, l),
    orderBy: orderBy && lowerOrderBy(orderBy, l),
    limit: limit && lowerExpr(limit, l),
    offset: offset && lowerExpr(offset, l),
  });
  if (!pipes) return plain();
  let input: Input =
    body.kind === 'from' ? { from: lowerFrom(body.from, l) } : inputOf({ ...plain(), with: undefined });
  for (const pipe of pipes) {
    const output = lowerPipe(pipe, input, l);
    input = 'kind' in output ? inputOf(output) : output;
  }
  return { ...head, body: input.from.kind === 'subquery' && !input.where ? input.from.query : queryOf(select(input)) };
}
