import { fail, refuse } from '../../../sql/error.ts';
import { AGGREGATES, SCALARS, WINDOW_FUNCTIONS } from '../functions/index.ts';
import type { Call, Expr } from '../tree.ts';
import { bareWord, chooseOverload, takesWordAt } from './overloads.ts';
import { callRoutine } from './routines.ts';
import { bindExpr, type Scope } from './scope.ts';
import { asTyped, share, type Typed } from '../emit/fragment.ts';

const WORDS =
  /^((MICRO|MILLI|NANO)?SECOND|MINUTE|HOUR|DAY(OFWEEK|OFYEAR)?|(ISO)?(WEEK|YEAR)|WEEK\((SUN|MON|TUES|WEDNES|THURS|FRI|SATUR)DAY\)|MONTH|QUARTER|DATE|TIME|DATETIME|NFK?[CD])$/;

function wordOf(expr: Expr): string | undefined {
  const inner = expr.kind === 'call' && expr.args.length === 1 && expr.args[0]!;
  const text = expr.kind === 'name' ? expr.name : inner && inner.kind === 'name' ? `${expr.name}(${inner.name})` : '';
  return WORDS.test(text.toUpperCase()) ? text.toUpperCase() : undefined;
}

const isPlainValue = ({ sql, value }: Typed): boolean => value !== undefined || /^"@\w+"$/.test(sql);

/** Arguments are evaluated outside the TRY, since SAFE. does not hide their errors. Of an INTERVAL, that is its amount. */
function orNull(args: Typed[], render: (args: Typed[]) => Typed): Typed {
  let result!: Typed;
  const tried = (...shared: Typed[]): string => {
    result = render(
      args.map((arg, i) => (arg.interval ? { ...arg, interval: { ...arg.interval, amount: shared[i]! } } : shared[i]!)),
    );
    return `TRY(${result.sql})`;
  };
  const sql = share(
    args.map((arg) => arg.interval?.amount ?? arg),
    tried,
    isPlainValue,
  );
  return { sql, type: result.type };
}

/** Applies a built-in scalar function or operator to expressions that are already bound. */
export function apply(name: string, given: Typed[], scope: Scope, safe = false, named?: Map<string, Typed>): Typed {
  const label = /^\w[\w.]*$/.test(name) ? `function ${name}` : `operator ${name.replace('unary ', '')}`;
  const { overload, args, returns } = chooseOverload(label, SCALARS.get(name)!, given, named);
  const render = (shared: Typed[]): Typed =>
    asTyped(overload.render({ args: shared, returns, safe, now: scope.binder.environment.now }), returns);
  return safe && !overload.isSafe ? orNull(args, render) : render(args);
}

export function bindCall(call: Call, scope: Scope): Typed {
  const name = SCALARS.has(call.name) ? call.name : call.name.toUpperCase();
  if (AGGREGATES.has(name) || WINDOW_FUNCTIONS.has(name)) {
    if (call.safe) refuse(`SAFE.${name}`);
    if (call.over) return scope.window?.(call, scope) ?? fail(`Analytic function ${name} not allowed here`);
    if (!AGGREGATES.has(name)) fail(`Analytic function ${name} cannot be called without an OVER clause`);
    return scope.aggregate?.(call, scope) ?? fail(`Aggregate function ${name} not allowed here`);
  }
  const overloads = SCALARS.get(name);
  const routine = overloads ? undefined : scope.binder.environment.routine(call.name.split('.'));
  if (!overloads && !routine) {
    const isBuiltIn = !name.includes('.') || /^(NET|KEYS|AEAD|HLL_COUNT|KLL_QUANTILES|ML|AI|OBJ)\./.test(name);
    return isBuiltIn ? refuse(`The function ${name}`) : fail(`Function not found: ${call.name}`);
  }
  if (call.over ?? call.distinct ?? call.nulls ?? call.having ?? call.orderBy ?? call.limit) {
    fail(`${name} is a scalar function: it takes no OVER, DISTINCT, ORDER BY or the like`);
  }
  const args = call.args.map((arg, i) => {
    const word = overloads && takesWordAt(overloads, i) && wordOf(arg);
    return word ? bareWord(word) : bindExpr(arg, scope);
  });
  const named = call.named && new Map(call.named.map(({ alias, value }) => [alias!, bindExpr(value, scope)]));
  if (!routine) return apply(name, args, scope, call.safe, named);
  return call.safe ? refuse('SAFE. before a user-defined function') : callRoutine(routine, args, named, scope);
}
