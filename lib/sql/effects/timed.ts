import type { Statement } from '../analysis/statement-tree.ts';
import { nodesOf, walk } from '../analysis/walk.ts';
import type { Span } from '../syntax/ast.ts';
import { isClock } from './clock.ts';

export function tableWrittenBy(statement: Statement): string | undefined {
  if ('target' in statement) return statement.target.table.name;
  return statement.kind === 'create table' || statement.kind === 'load data' ? statement.table.name : undefined;
}

/** The statements that depend on the run's time, directly or through the variables and tables that earlier ones set. */
export function timedStatements(all: Statement[], pinned: ReadonlySet<Span>): Set<Statement> {
  const timed = new Set<Statement>();
  const holders = new Set<unknown>();
  // After a procedure or dynamic SQL, any table or variable may depend on the run's time.
  let isAnywhere = false;
  for (const statement of all) {
    let isTimed: boolean = isAnywhere;
    for (const root of nodesOf(statement)) {
      walk(
        root,
        (node) => {
          isTimed ||= node.kind === 'parameter' || (isClock(node) && pinned.has(node.span));
          isTimed ||= holders.has(node.kind === 'variable' ? node.variable : node.kind === 'table' && node.table.name);
          return !isTimed;
        },
        { bodies: true },
      );
    }
    isAnywhere ||= /^(?:call|execute|create procedure)$/.test(statement.kind) || (isTimed && statement.kind === 'if');
    if (!isTimed) continue;
    timed.add(statement);
    const variables =
      'variables' in statement ? statement.variables : statement.kind === 'for' ? [statement.variable] : [];
    for (const holder of [...variables, tableWrittenBy(statement) ?? statement]) holders.add(holder);
  }
  return timed;
}
