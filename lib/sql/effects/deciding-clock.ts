// Finds a live clock that decides which rows a script writes. One whose value is only stored is harmless.
import type { Statement, StatementOf } from '../analysis/statement-tree.ts';
import type { Expr, Scan } from '../analysis/tree.ts';
import { isScan, type Node, nodesOf, statementsIn, walk } from '../analysis/walk.ts';
import type * as ast from '../syntax/ast.ts';
import { CLOCKS } from '../syntax/expressions.ts';
import { isClock, isTest, JAVASCRIPT_CLOCK, MENTIONS_CLOCK } from './clock.ts';
import { isNameOfLogger, loggingIn } from './logging.ts';
import type { Resolved } from './resolved.ts';
import { isDistance, keepsTime } from './time-of-day.ts';
import { takesDay } from './time-units.ts';
import { eachStatement, type Value } from './values.ts';

/** The code of the JavaScript function that a value calls, if that reads the clock. */
function clockCodeOf(value: Value): string | undefined {
  const definition = value.kind === 'routine call' ? value.routine?.definition : undefined;
  const code = definition?.kind === 'create function' ? definition.code : undefined;
  return code !== undefined && JAVASCRIPT_CLOCK.test(code) ? code : undefined;
}

const CODE_TAKES_DAY = /\.get(?:UTC)?(?:Date|Day|Month|FullYear)\(|DateString\(|\(\s*0\s*,\s*10\s*\)|split\(\s*['"]T/;

/** Whether it calls a JavaScript function that only gives the time, or an id made from it. One with arguments may compare. */
function onlyTellsTime(value: Value): boolean {
  const code = clockCodeOf(value);
  if (code === undefined || value.kind !== 'routine call') return false;
  return value.args.length === 0 && value.type.kind !== 'DATE' && !CODE_TAKES_DAY.test(code);
}

const isAnyClock = (value: Value): value is Expr =>
  isClock(value) ||
  (value.kind === 'system variable' && value.name === 'script.creation_time') ||
  clockCodeOf(value) !== undefined;

/**
 * Whether a statement affects which rows are written. An assertion, or a DELETE of old rows, may use the wall clock.
 */
function shapesRows(statement: Statement): boolean {
  if (statement.kind === 'if') return statementsIn(statement).some(shapesRows);
  return !/^(?:assert|raise|delete|truncate|create (?:view|function|table function|procedure|policy))$/.test(
    statement.kind,
  );
}

/** The expressions by which a node chooses among rows or results. */
function choosersIn(node: Node): Expr[] {
  if (node.kind === 'table') return node.systemTime ? [node.systemTime] : [];
  if (node.kind === 'table function') return node.body ? [] : node.args.filter((arg): arg is Expr => !isScan(arg));
  if (node.kind === 'case') return node.subject ? [node.subject] : [];
  if (node.kind === 'limit') return node.offset ? [node.limit, node.offset] : [node.limit];
  if (node.kind === 'pivot') return [node.subject];
  if (node.kind === 'filter') return [node.condition];
  if (node.kind === 'join') return node.on ? [node.on] : [];
  return node.kind === 'call' && /^GENERATE_\w*ARRAY$/.test(node.name) ? [node] : [];
}

function orderOf(scan: Scan): Expr[] {
  if (scan.kind === 'sort') return scan.keys.map(({ value }) => value);
  return scan.kind === 'project' || scan.kind === 'with' ? orderOf(scan.input) : [];
}

/** The expressions by which a node ranks or groups rows. */
function keysIn(node: Node): Expr[] {
  if (node.kind === 'limit') return orderOf(node.input);
  if (node.kind === 'aggregate') return node.keys.map(({ value }) => value);
  if (node.kind !== 'window call' && node.kind !== 'aggregate call') return [];
  const others = node.kind === 'window call' ? node.partitionBy : node.having ? [node.having.value] : [];
  const by = node.name.endsWith('_BY') ? node.args.slice(1) : [];
  const distinct = node.distinct ? node.args : [];
  return [...others, ...by, ...distinct, ...node.orderBy.map(({ value }) => value)];
}

/**
 * A clock call outside `fixed` that decides which rows are written, or that reaches them as anything but a time of day.
 * It may be inside a view or a routine whose body is in the tree. A routine that the catalog lacks may do anything with
 * a time that it is given, unless `trustsUnknown` says that its SQL is looked at elsewhere.
 */
export function decidingClock(
  resolved: Resolved,
  fixed: ReadonlySet<ast.Span>,
  { trustsUnknown = false } = {},
): ast.Span | undefined {
  const { statements, values } = resolved;
  const isLive = (value: Value): value is Expr => isAnyClock(value) && !fixed.has(value.span);
  const logging = loggingIn(resolved, isLive);
  const isLeftAlone = ({ routine, syntax }: StatementOf<'call'>): boolean =>
    !routine && (trustsUnknown || isNameOfLogger(syntax.path.parts.join('.')));
  const written: Value[] = [];
  const deciding: Value[] = [];
  const keys: Value[] = [];
  const visit = (node: Node): void => {
    deciding.push(...choosersIn(node));
    keys.push(...keysIn(node));
  };
  const own = new Set(eachStatement(statements, ({ kind }) => kind !== 'call'));
  for (const statement of eachStatement(statements, shapesRows)) {
    const { syntax } = statement;
    if (syntax.kind === 'opaque' && !/^(?:DELETE|ASSERT)|VIEW|FUNCTION|PROCEDURE/.test(syntax.verb)) {
      // The statement was not parsed, so assume that a live clock in it decides something.
      const live = syntax.expressions.find(
        (expr) => expr.kind === 'call' && CLOCKS.has(expr.name.toUpperCase()) && !fixed.has(expr),
      );
      if (live) return live;
    }
    // The strings of a procedure's dynamic SQL are never pinned.
    for (const value of statement.kind === 'execute' && !own.has(statement) ? values.behind([statement.sql]) : [])
      if (value.kind === 'literal' && typeof value.value === 'string' && MENTIONS_CLOCK.test(value.value))
        return value.span;
    const isUnseen = statement.kind === 'call' && !statement.body && !isLeftAlone(statement);
    for (const node of nodesOf(statement).filter((one) => !logging.has(one))) {
      walk(node, visit, { bodies: true });
      if (isScan(node)) for (const column of node.columns) written.push(values.slot(column));
      else if (statement.kind === 'execute' || isUnseen) deciding.push(node);
      else if (!/^(?:declare|set|call)$/.test(statement.kind)) written.push(node);
    }
  }
  const isTrusted = (value: Value): boolean =>
    onlyTellsTime(value) || (trustsUnknown && value.kind === 'routine call' && !value.routine);
  const decides = (value: Value): boolean =>
    isTest(value) || takesDay(value, values) || !(keepsTime(value, values) || isTrusted(value));
  // The clock alone is harmless as a key, as in `GROUP BY loaded_at`, since all rows get the same time.
  const ranks = (value: Value): boolean => decides(value) || isDistance(value);
  for (const value of values.behind(written, decides)) if (decides(value)) deciding.push(value);
  for (const value of values.behind(keys, ranks)) if (ranks(value)) deciding.push(value);
  // A variable that holds the very instant equals only the times that the script has written itself.
  const isStamp = (arg: Value): boolean =>
    !!values.sourcesOf(arg)?.some((one) => one.kind === 'slot' && !('id' in one.holder)) &&
    values.originsOf(arg).every((one) => isClock(one) && one.name === 'CURRENT_TIMESTAMP');
  const picksNothing = (value: Value): boolean =>
    value.kind === 'call' && (value.name === 'IS NULL' || (value.name === '=' && value.args.some(isStamp)));
  return [...values.behind(deciding, picksNothing)].find(isLive)?.span;
}
