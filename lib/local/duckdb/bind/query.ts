import { atLine, fail } from '../../../sql/error.ts';
import type { Ordering, Query, QueryBody } from '../tree.ts';
import { sameName } from '../../../sql/types.ts';
import { bindCount, sortKey } from './aggregates.ts';
import { bindExpression } from './expressions.ts';
import {
  bindExpr,
  newName,
  rowOrderSql,
  plain,
  selectSql,
  type Binder,
  type Environment,
  type Relation,
  type Scope,
} from './scope.ts';
import { bindSelect } from './select.ts';
import { bindSetOperation, fitColumns } from './set-operations.ts';
import { scopeOver, sourceOf } from './source.ts';
import { Stage } from './stage.ts';

const MAX_ROUNDS = 500;

function mentions(node: unknown, name: string): boolean {
  if (typeof node !== 'object' || node === null) return false;
  const { kind, path } = node as { kind?: string; path?: string[] };
  return kind === 'table'
    ? sameName(path!.join('.'), name)
    : Object.values(node).some((child) => mentions(child, name));
}

const withTable = (scope: Scope, name: string, relation: Relation, id: string): Scope => ({
  ...scope,
  tables: new Map(scope.tables).set(name.toLowerCase(), { ...relation, sql: `SELECT * FROM ${id}` }),
});

function bindRecursive(name: string, query: Query, id: string, scope: Scope): Relation {
  let { body } = query;
  while (body.kind === 'query' && !body.with && !body.limit) body = body.body;
  if (
    body.kind !== 'set' ||
    body.operator !== 'UNION ALL' ||
    query.with ||
    query.limit ||
    mentions(body.inputs.slice(0, -1), name)
  ) {
    fail(`The recursive query ${name} must have the form <non-recursive term> UNION ALL <recursive term>`, query.line);
  }
  const start = bindBody(
    body.inputs.length > 2 ? { ...body, inputs: body.inputs.slice(0, -1) } : body.inputs[0]!,
    scope,
  );
  const base = { ...start, order: [] };
  const step = bindBody(body.inputs.at(-1)!, withTable(scope, name, base, id));
  const list = fitColumns(
    step.columns,
    base.columns.map(({ value }) => value.type),
    'Queries in UNION ALL',
  );
  const round = newName(scope.binder);
  const first = selectSql([...base.columns.map(({ value }) => value.sql), `0 AS ${round}`], base);
  const previous = `(SELECT max(${round}) FROM ${id})`;
  const tooMany = `error('A recursive CTE has reached the maximum number of iterations: ${MAX_ROUNDS}')`;
  const next = `CASE WHEN ${previous} < ${MAX_ROUNDS} THEN ${previous} + 1 ELSE ${tooMany} END`;
  return { ...base, sql: `${first} UNION ALL ${selectSql([...list.map(({ sql }) => sql), next], step)}` };
}

function bindWith({ recursive, tables }: NonNullable<Query['with']>, outer: Scope): [string, Scope] {
  const repeated = tables.find(({ name }, i) => tables.findIndex((table) => sameName(table.name, name)) < i);
  if (repeated) fail(`Duplicate alias ${repeated.name} for WITH subquery`, repeated.query.line);
  let scope = outer;
  const definitions: string[] = [];
  for (const pending = [...tables]; pending.length > 0;) {
    // Under RECURSIVE a table may use one that is written after it.
    const ready = recursive
      ? pending.findIndex((table) => pending.every((other) => other === table || !mentions(table.query, other.name)))
      : 0;
    if (ready < 0) fail('WITH RECURSIVE tables cannot refer to each other in a cycle');
    const { name, query } = pending.splice(ready, 1)[0]!;
    const id = newName(scope.binder);
    const relation =
      recursive && mentions(query, name) ? bindRecursive(name, query, id, scope) : bindQuery(query, scope);
    definitions.push(`${id} AS (${relation.sql})`);
    scope = withTable(scope, name, relation, id);
  }
  return [`WITH ${recursive ? 'RECURSIVE ' : ''}${definitions.join(', ')} `, scope];
}

function sorted(relation: Relation, orderBy: Ordering[], outer: Scope): Relation {
  const source = sourceOf(relation, undefined);
  const scope = scopeOver(source, outer);
  const stage = new Stage(outer.binder);
  const keys = orderBy.map((key) => {
    const { value } = key;
    const isOrdinal = value.kind === 'literal' && typeof value.value === 'bigint';
    const column =
      isOrdinal &&
      (relation.columns[Number(value.value) - 1] ?? fail('ORDER BY column number is out of range', value.line));
    return sortKey(stage.add(column ? column.value : bindExpr(value, scope)), key);
  });
  return { ...relation, sql: `SELECT * FROM ${stage.over(source.sql)}`, order: [...keys, ...relation.order] };
}

function bindBody(body: QueryBody, scope: Scope, orderBy?: Ordering[]): Relation {
  return atLine(body.line, () => {
    if (body.kind === 'select') return bindSelect(body, scope, orderBy);
    const relation =
      body.kind === 'query'
        ? bindQuery(body, scope)
        : bindSetOperation(
            body,
            body.inputs.map((input) => bindBody(input, scope)),
            scope.binder,
          );
    return orderBy ? sorted(relation, orderBy, scope) : relation;
  });
}

function bindQuery(query: Query, outer: Scope): Relation {
  return atLine(query.line, () => {
    const [prefix, scope] = query.with ? bindWith(query.with, plain(outer)) : ['', plain(outer)];
    const relation = bindBody(query.body, scope, query.orderBy);
    if (!query.limit && !prefix) return relation;
    const limit = query.limit ? `${rowOrderSql(relation)} LIMIT ${bindCount(query.limit, scope, 'LIMIT')}` : '';
    const offset = query.offset ? ` OFFSET ${bindCount(query.offset, scope, 'OFFSET')}` : '';
    return { ...relation, sql: `${prefix}SELECT * FROM (${relation.sql})${limit}${offset}` };
  });
}

/** The scope of one statement: the script's variables, and nothing else yet. */
export function statementScope(environment: Environment): Scope {
  const binder: Binder = { environment, count: 0, expanding: [], expr: bindExpression, query: bindQuery };
  const resolve: Scope['resolve'] = (name) => {
    const value = environment.variable(name);
    return value && { value };
  };
  return { binder, resolve, tables: new Map() };
}
