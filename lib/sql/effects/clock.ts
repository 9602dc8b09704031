import { analyseExpression } from '../analysis/index.ts';
import type { Call, Expr, Variable } from '../analysis/tree.ts';
import { isScan, type Node, walk } from '../analysis/walk.ts';
import type * as ast from '../syntax/ast.ts';
import { CLOCKS } from '../syntax/expressions.ts';
import { visiting } from '../syntax/walker.ts';
import { ANY_TABLES, resolve, type Resolved } from './resolved.ts';
import { enclosing } from './scopes.ts';
import type { Script, Step } from './script.ts';
import { takesDay } from './time-units.ts';
import { eachStatement, type Value } from './values.ts';

// Finds the clock calls whose values are turned into days. Those are "pinned": replaced by the run's time. Any other call
// stays live.

export const JAVASCRIPT_CLOCK = /\bnew\s+Date\b(?!\s*\(\s*[^\s)])|\bDate\.now\s*\(/;
/** The clocks that are not SQL's calls, and so are never pinned: the script's own time, and JavaScript's. */
export const MENTIONS_OTHER_CLOCK = new RegExp(String.raw`@@script\.creation_time|${JAVASCRIPT_CLOCK.source}`, 'i');
export const MENTIONS_CLOCK = new RegExp(`CURRENT_(?:DATE|TIME)|${MENTIONS_OTHER_CLOCK.source}`, 'i');

export const isClock = (value: Value | Node): value is Call => value.kind === 'call' && CLOCKS.has(value.name);

export const isTest = (value: Value): boolean => value.kind !== 'slot' && value.type.kind === 'BOOL';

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
