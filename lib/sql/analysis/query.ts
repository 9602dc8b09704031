import type * as ast from '../syntax/ast.ts';
import { copyOf, report, spendOnColumns, type Recursion, type Relation } from './context.ts';
import { fitRelation } from './fitting.ts';
import { resolveFrom } from './from.ts';
import { NO_NAMES, relationOf, sourceOf, type Source } from './names.ts';
import { limited, orderRows } from './ordering.ts';
import { resolvePipes } from './pipes.ts';
import { checkRecursiveTerm } from './recursion.ts';
import type { Scope } from './scope.ts';
import { resolveSelect } from './select.ts';
import { arrangeByPosition, resolveSetOperation } from './set-operations.ts';
import type { Scan } from './tree.ts';
import { resolveWith } from './with.ts';

/** The last input of a UNION may read the rows before it, and then takes their types. */
function resolveRecursiveUnion(union: ast.SetOperation, scope: Scope, recursion: Recursion): Relation {
  const { context } = scope;
  const leading = union.inputs.slice(0, -1).map((input) => resolveBody(input, scope));
  const count = context.problems.length;
  const base = leading.length > 1 ? resolveSetOperation(union, leading, context) : leading[0]!;
  const baseProblems = context.problems.splice(count);
  recursion.start(base);
  const last = resolveBody(union.inputs.at(-1)!, scope);
  if (!recursion.query.isRecursive || union.byName) return resolveSetOperation(union, [...leading, last], context);
  context.problems.push(...baseProblems);
  checkRecursiveTerm(last.scan, recursion.query, context);
  const { operator } = union;
  if (operator !== 'UNION ALL') report(context, union, 'A recursive query must use UNION ALL');
  const columns = base.scan.columns.map(copyOf);
  const step = arrangeByPosition([base, last], `Queries in ${operator}`, context)[1]!;
  const types = columns.map(({ type }) => type);
  const fitted = fitRelation(step, types, (i) => `Column ${i + 1} of the recursive term`, context);
  return {
    scan: { kind: 'set', span: union, columns, operator, inputs: [base.scan, fitted] },
    isValueTable: base.isValueTable,
  };
}

function selectSource(select: ast.Select, scope: Scope, orderBy?: ast.Ordering[]): Source {
  if (select.from) return resolveFrom(select.from, scope);
  const { where, groupBy, having, qualify, windows, distinct } = select;
  const clauses = {
    WHERE: where,
    'GROUP BY': groupBy,
    HAVING: having,
    QUALIFY: qualify,
    WINDOW: windows?.[0],
    'ORDER BY': orderBy?.[0],
    DISTINCT: distinct ? select : undefined,
  };
  const [clause, span] = Object.entries(clauses).find(([, found]) => found) ?? [];
  if (span)
    report(scope.context, span, `A SELECT without FROM cannot have ${clause}; add FROM UNNEST([1]) for one row`);
  return { scan: { kind: 'single row', span: select, columns: [] }, names: NO_NAMES };
}

function resolveBody(body: ast.QueryBody, scope: Scope, recursion?: Recursion): Relation {
  switch (body.kind) {
    case 'select':
      return resolveSelect(body, selectSource(body, scope), scope);
    case 'query':
      return resolveQuery(body, scope, recursion);
    case 'from':
      return relationOf(resolveFrom(body.from, scope), body);
    case 'set': {
      if (recursion && body.operator.startsWith('UNION')) return resolveRecursiveUnion(body, scope, recursion);
      const inputs = body.inputs.map((input) => resolveBody(input, scope));
      return resolveSetOperation(body, inputs, scope.context);
    }
  }
}

function resolveOrdered(query: ast.Query, scope: Scope, recursion: Recursion | undefined): Relation {
  const { body, orderBy } = query;
  let relation: Relation;
  // The ORDER BY of a SELECT also sees the columns of its FROM.
  if (body.kind === 'select') relation = resolveSelect(body, selectSource(body, scope, orderBy), scope, orderBy);
  else {
    relation = resolveBody(body, scope, orderBy || query.limit ? undefined : recursion);
    if (orderBy) relation = { ...relation, scan: orderRows(sourceOf(relation, undefined), orderBy, scope) };
  }
  return query.limit
    ? { ...relation, scan: limited(relation.scan, { ...query, limit: query.limit }, scope) }
    : relation;
}

export function resolveQuery(query: ast.Query, outer: Scope, recursion?: Recursion): Relation {
  const named = query.with && resolveWith(query.with, outer);
  const scope = named?.scope ?? outer;
  const { body, pipes } = query;
  let relation: Relation;
  if (!pipes) relation = resolveOrdered(query, scope, recursion);
  else if (body.kind === 'from' && !query.orderBy && !query.limit)
    relation = resolvePipes(resolveFrom(body.from, scope), pipes, scope);
  else relation = resolvePipes(resolveOrdered(query, scope, undefined), pipes, scope);
  const { columns } = relation.scan;
  spendOnColumns(scope.context, relation.scan);
  if (!named) return relation;
  const scan: Scan = { kind: 'with', span: query, columns, queries: named.queries, input: relation.scan };
  return { scan, isValueTable: relation.isValueTable, selected: relation.selected };
}
