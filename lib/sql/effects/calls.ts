// A procedure is analysed as if it were given the run's own time. This finds the calls that give it more.
import type { Expr } from '../analysis/tree.ts';
import type * as ast from '../syntax/ast.ts';
import { Periods } from './periods.ts';
import { resolve } from './resolved.ts';
import type { Script } from './script.ts';
import { eachStatement } from './values.ts';

/** `several`: the times that a script passes lie in periods that other runs pass too. `unknown`: they may. */
export type Spread = 'several' | 'unknown';

export function spreadsOfCalls(script: Script, length: number | undefined): Map<ast.Statement, Spread> {
  const spreads = new Map<ast.Statement, Spread>();
  const callees = new Map(
    script.steps.flatMap(({ kind, statement, target }) =>
      kind === 'call' && target ? [[statement, target.name]] : [],
    ),
  );
  if (callees.size === 0) return spreads;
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
  const byCallee = new Map([...times].map(([callee, args]) => [callee, spreadOf(args, periods)]));
  for (const [statement, callee] of callees) {
    const spread = byCallee.get(callee);
    if (spread) spreads.set(statement, spread);
  }
  return spreads;
}

function spreadOf(times: Expr[], periods: Periods): Spread | undefined {
  const { from, to } = periods.offsetsOf(times);
  if (from === undefined || to === undefined) return 'unknown';
  // An end after the period's start is taken to be left out, as in `CALL fill(@run_date, @run_date + 1)`.
  return periods.overlapsNext({ from, to: to > 0 ? to - 1 : to }) ? 'several' : undefined;
}
