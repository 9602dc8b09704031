import { compute, computationOf, type Computation } from '../emit/computed.ts';
import { constant, isRepeatable, share, valuesOf, type Typed } from '../emit/fragment.ts';
import { attempt, Refusal } from '../../../sql/error.ts';
import type { Type } from '../../../sql/types.ts';
import { stringSql, type Datum } from '../../../sql/values/datum.ts';

export interface Invocation {
  /** Coerced to the signature, with defaults filled in. */
  args: Typed[];
  returns: Type;
  /** Called with `SAFE.`, so an error becomes NULL. */
  safe: boolean;
  now: bigint;
}

/**
 * A signature reads `STRING, INT64?, mode:STRING='lax' -> BOOL`. `?` marks an optional parameter, `=` a default,
 * `name:` one that may be named, and `...` one or more. `T` is the supertype of all that stand for it, `ANY` is left
 * as it is, and `WORD` is a bare word such as a date part. `A|B` makes one signature for each, `SAME` being the one chosen.
 */
export interface Overload<Call = Invocation> {
  signature: string;
  /** SQL of the signature's result type, or an expression that knows its own. */
  render(call: Call): string | Typed;
  /** Of an aggregate: changes each argument before it becomes a column. */
  prepare?(arg: Typed): Typed;
  /** It honours `safe` by itself. */
  isSafe?: boolean;
  /** Chosen only when no other signature fits. */
  isFallback?: boolean;
}

export type FunctionTable<Call = Invocation> = Record<string, Overload<Call>[]>;

const errorSql = (message: string): string => `error(${stringSql(message)})`;
export const refusalSql = (what: string): string => errorSql(new Refusal(what).message);

/** Fills `$1`, `$2`, `$*` and `FAIL(message)`, evaluating each argument once. */
export function fill(template: string, args: Typed[], safe = false): string {
  const isInline = (arg: Typed, i: number): boolean =>
    isRepeatable(arg) || (!template.includes('lambda') && template.split(`$${i + 1}`).length <= 2);
  const expand = (...shared: Typed[]): string =>
    template
      .replace(/\$\d(?=\[)/g, '($&)')
      .replace(/\$(\d|\*)|FAIL\((.*?)\)/g, (_, index?: string, message?: string) => {
        if (message) return safe ? 'NULL' : errorSql(message);
        return index === '*' ? shared.map((arg) => arg.sql).join(', ') : shared[Number(index) - 1]!.sql;
      });
  return share(args, expand, isInline);
}

/** Done by DuckDB. */
export const native = (signature: string, template: string): Overload => ({
  signature,
  render: ({ args, safe }) => fill(template, args, safe),
});

/** Done in JavaScript. A plain function is not called with NULL. */
export function computed(signature: string, how: Computation | ((...values: never[]) => Datum)): Overload {
  const computation = typeof how === 'function' ? computationOf(how) : how;
  return { signature, render: ({ args, returns, safe }) => compute(computation, args, returns, safe), isSafe: true };
}

/** Done at once on constants, which spares a script's loop a query. `run` gives undefined to leave it to `overload`. */
export const folding = (overload: Overload, run: (...values: never[]) => Datum | undefined): Overload => ({
  ...overload,
  render(call) {
    const values = valuesOf(call.args);
    const value = values && !values.includes(null) ? attempt(() => run(...(values as never[]))) : undefined;
    return value === undefined ? overload.render(call) : constant(value, call.returns);
  },
});

export const custom = <Call = Invocation>(signature: string, render: Overload<Call>['render']): Overload<Call> => ({
  signature,
  render,
});
