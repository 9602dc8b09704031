import { analyseExpression } from '../analysis/index.ts';
import type { Statement } from '../analysis/statement-tree.ts';
import type { Call, Expr, Scan, Variable } from '../analysis/tree.ts';
import { isScan, type Node, nodesOf, statementsIn, walk } from '../analysis/walk.ts';
import type * as ast from '../syntax/ast.ts';
import { CLOCKS } from '../syntax/expressions.ts';
import { visiting } from '../syntax/walker.ts';
import { ANY_TABLES, resolve, type Resolved } from './resolved.ts';
import { enclosing } from './scopes.ts';
import type { Script, Step } from './script.ts';
import { isDistance, keepsTime } from './time-of-day.ts';
import { takesDay } from './time-units.ts';
import { eachStatement, type Value } from './values.ts';

// Finds what a script does with the clock. A call whose value is turned into a day anywhere is "pinned": it is replaced
// by the run's time. Any other call stays live, which is harmless only if its value is just stored.

export const MENTIONS_CLOCK = /CURRENT_(?:DATE|TIME)|@@script\.creation_time/i;
/** `@@script.creation_time` is a variable and not a call, so it is never pinned. */
export const MENTIONS_SCRIPT_TIME = /@@script\.creation_time/i;

export const isClock = (value: Value | Node): value is Call => value.kind === 'call' && CLOCKS.has(value.name);

const isAnyClock = (value: Value): value is Expr =>
  isClock(value) || (value.kind === 'system variable' && value.name === 'script.creation_time');

const isTest = (value: Value): boolean => value.kind !== 'slot' && value.type.kind === 'BOOL';

const isNamed = (call: ast.Call, name: string): boolean => call.name.toUpperCase() === name;

const holds = (outer: ast.Span | undefined, inner: ast.Span): boolean =>
  outer !== undefined && outer.start <= inner.start && inner.end <= outer.end;

/** Whether BigQuery keeps the call, to evaluate it later and outside any run. */
function isStored({ statement, stores, scope }: Step, call: ast.Call): boolean {
  if (stores || enclosing(scope, 'procedure')) return true;
  // A new table stores its column defaults and its expiry. Its query and its `AS OF` are evaluated at once.
  if (statement.kind === 'create table' && statement.what !== 'EXTERNAL TABLE') {
    return !holds(statement.query, call) && !holds(statement.source?.asOf, call);
  }
  return (
    statement.kind === 'load data' && ![statement.partitions, ...statement.files].some((part) => holds(part, call))
  );
}

/**
 * Whether each clock is only a select item, as in `CURRENT_TIMESTAMP() AS loaded_at`. That is so common that it is
 * worth recognising without the analyser.
 */
export function onlySelectsClock({ statement, clocks }: Step): boolean {
  if (clocks.length === 0) return true;
  if (statement.kind !== 'query' || statement.query.pipes || statement.query.limit) return false;
  const { body } = statement.query;
  if (body.kind !== 'select' || body.having || body.qualify) return false;
  return clocks.every((call) => body.items.some((item) => 'value' in item && item.value === call));
}

/** Resolves each of a statement's expressions separately, to reach those that the resolved tree leaves out. */
function looseNodes({ statement }: Step, { statements }: Resolved): Node[] {
  const variables = new Map<string, Variable>();
  for (const one of eachStatement(statements))
    if (one.kind === 'declare')
      for (const variable of one.variables) variables.set(variable.name.toLowerCase(), variable);
  const environment = { catalog: ANY_TABLES, variable: (name: string) => variables.get(name) };
  const nodes: Node[] = [];
  visiting((expr) => {
    walk(analyseExpression(expr, environment).tree, (node) => void nodes.push(node));
    return 'skip';
  }).statement(statement);
  return nodes;
}

const namesFiles = ({ kind, statement }: Step): boolean =>
  kind === 'export' || statement.kind === 'load data' || ('what' in statement && statement.what === 'EXTERNAL TABLE');

/** The clock calls whose values are turned into days. */
function takenAsDays(script: Script): Set<ast.Span> {
  const resolved = resolve(script);
  const { values } = resolved;
  const daysIn = (nodes: Node[]): ast.Span[] => {
    const days = nodes.filter((node): node is Expr => !isScan(node) && takesDay(node, values));
    return [...values.behind(days, isTest)].filter(isClock).map(({ span }) => span);
  };
  const days = new Set(daysIn(values.nodes));
  const inTree = new Set(values.nodes.filter(isClock).map(({ span }) => span));
  for (const step of script.steps) {
    const missing = step.clocks.filter((call) => !inTree.has(call));
    if (missing.length === 0 && !namesFiles(step)) continue;
    // The analyser replaces a select item that repeats a GROUP BY key with that key. If the key is pinned, the item
    // must be too, or the two would no longer match.
    const keyed = missing.filter((call) =>
      step.clocks.some((key) => days.has(key) && isNamed(key, call.name.toUpperCase())),
    );
    for (const call of [...(namesFiles(step) ? [] : keyed), ...daysIn(looseNodes(step, resolved))]) days.add(call);
  }
  return days;
}

const pinned = new WeakMap<Step[], ReadonlySet<ast.Call>>();

/** The calls that give the run's time in place of the clock's, unless the job says `clock: wall`. */
export function pinnedClocks(script: Script): ReadonlySet<ast.Call> {
  const { steps } = script;
  let found = pinned.get(steps);
  if (found) return found;
  const calls = steps.flatMap((step) => step.clocks.filter((call) => !isStored(step, call)));
  const hasDay = (call: ast.Call): boolean => isNamed(call, 'CURRENT_TIMESTAMP') || isNamed(call, 'CURRENT_DATETIME');
  const days = calls.some(hasDay) && !steps.every(onlySelectsClock) ? takenAsDays(script) : undefined;
  found = new Set(calls.filter((call) => isNamed(call, 'CURRENT_DATE') || (hasDay(call) && days?.has(call))));
  pinned.set(steps, found);
  return found;
}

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
  return [...others, ...by, ...node.orderBy.map(({ value }) => value)];
}

/**
 * A clock call outside `fixed` that decides which rows are written, or that reaches them as anything but a time of day.
 * It may be inside a view or a routine whose body is in the tree.
 */
export function decidingClock({ statements, values }: Resolved, fixed: ReadonlySet<ast.Span>): ast.Span | undefined {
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
    for (const node of nodesOf(statement)) {
      walk(node, visit, { bodies: true });
      if (isScan(node)) for (const column of node.columns) written.push(values.slot(column));
      else if (statement.kind === 'execute' || (statement.kind === 'call' && !statement.body)) deciding.push(node);
      else if (statement.kind !== 'declare' && statement.kind !== 'set') written.push(node);
    }
  }
  const decides = (value: Value): boolean => isTest(value) || takesDay(value, values) || !keepsTime(value, values);
  // The clock alone is harmless as a key, as in `GROUP BY loaded_at`, since all rows get the same time.
  const ranks = (value: Value): boolean => decides(value) || isDistance(value);
  for (const value of values.behind(written, decides)) if (decides(value)) deciding.push(value);
  for (const value of values.behind(keys, ranks)) if (ranks(value)) deciding.push(value);
  const reached = values.behind(deciding, (value) => value.kind === 'call' && value.name === 'IS NULL');
  return [...reached].filter(isAnyClock).find(({ span }) => !fixed.has(span))?.span;
}
