// A procedure is analysed as if it were given the run's own time. This finds the calls that give it more.
import type { Expr } from '../analysis/tree.ts';
import type * as ast from '../syntax/ast.ts';
import { Periods } from './periods.ts';
import { resolve } from './resolved.ts';
import type { Script } from './script.ts';
import { eachStatement } from './values.ts';

/** The calls of each procedure that is given, or may be given, times that other runs give it too. */
export function callsAcrossPeriods(script: Script, length: number): Set<ast.Statement> {
  const callees = new Map(
    script.steps.flatMap(({ kind, statement, target }) =>
      kind === 'call' && target ? [[statement, target.name]] : [],
    ),
  );
  if (callees.size === 0) return new Set();
  const resolved = resolve(script);
  const periods = new Periods(resolved, length);
  const isTime = (arg: Expr): boolean =>
    /^(?:DATE|DATETIME|TIMESTAMP)$/.test(arg.type.kind) || periods.followsPeriod(arg);
  const times = new Map<string | undefined, Expr[]>();
  for (const statement of eachStatement(resolved.statements)) {
    if (statement.kind !== 'call') continue;
    const callee = callees.get(statement.syntax);
    if (!times.has(callee)) times.set(callee, []);
    times.get(callee)!.push(...statement.args.filter(isTime));
  }
  const isOnePeriod = (args: Expr[]): boolean => {
    const { from, to } = periods.offsetsOf(args);
    // An end after the period's start is taken to be left out, as in `CALL fill(@run_date, @run_date + 1)`.
    return args.length === 0 || periods.endsBeforeNext({ from, to: to !== undefined && to > 0 ? to - 1 : to });
  };
  const across = new Set([...times].flatMap(([callee, args]) => (isOnePeriod(args) ? [] : [callee])));
  return new Set([...callees].flatMap(([statement, callee]) => (across.has(callee) ? statement : [])));
}
