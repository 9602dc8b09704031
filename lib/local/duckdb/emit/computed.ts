import { attempt } from '../../../sql/error.ts';
import { SCALAR_KINDS, arrayOf, storageOf, typeName, type Type } from '../../../sql/types.ts';
import type { Datum } from '../../../sql/values/datum.ts';
import { constant, valuesOf, type Typed } from './fragment.ts';

// What DuckDB cannot do exactly is done in JavaScript. The SQL calls one of a few dispatchers, named for the storage
// type that it returns, with the number of a computation and then its arguments.

export interface Computation {
  run(values: Datum[], types: Type[], returns: Type): Datum;
  /** Otherwise a NULL argument gives NULL without a call. */
  takesNulls?: boolean;
}

interface BoundComputation {
  types: Type[];
  returns: Type;
  run(values: Datum[]): Datum;
}

const bound: BoundComputation[] = [];
const numbers = new WeakMap<Computation, Map<string, number>>();

const dispatcherFor = (type: Type): string =>
  `computed_${storageOf(type).replace('[]', '_list').replace(/\W/g, '').toLowerCase()}`;

export function dispatchers(): Map<string, Type> {
  const types = SCALAR_KINDS.flatMap((kind): Type[] => [{ kind }, arrayOf({ kind })]);
  return new Map(types.map((type) => [dispatcherFor(type), type]));
}

export const computationNumbered = (number: number): BoundComputation => bound[number]!;

function bindComputation(computation: Computation, types: Type[], returns: Type, safe: boolean): number {
  const known = numbers.get(computation) ?? new Map<string, number>();
  const key = [safe, ...[returns, ...types].map((type) => JSON.stringify(type))].join();
  const run = (values: Datum[]): Datum => {
    if (!computation.takesNulls && values.includes(null)) return null;
    return safe
      ? (attempt(() => computation.run(values, types, returns)) ?? null)
      : computation.run(values, types, returns);
  };
  if (!known.has(key)) numbers.set(computation, known.set(key, bound.push({ types, returns, run }) - 1));
  return known.get(key)!;
}

export function compute(computation: Computation, args: Typed[], returns: Type, safe = false): Typed {
  if (storageOf(returns).startsWith('STRUCT')) throw new TypeError(`No dispatcher returns ${typeName(returns)}`);
  const number = bindComputation(
    computation,
    args.map((arg) => arg.type),
    returns,
    safe,
  );
  const values = valuesOf(args);
  // A call that fails may stand in a branch that is never taken, so it is left to fail when it runs.
  const folded = values && attempt(() => bound[number]!.run(values));
  if (folded !== undefined) return constant(folded, returns);
  return { sql: `${dispatcherFor(returns)}(${[number, ...args.map((arg) => arg.sql)].join(', ')})`, type: returns };
}

/** A computation from a function that declares the JavaScript types of its arguments. */
export const computationOf = (run: (...values: never[]) => Datum): Computation => ({
  run: (values) => run(...(values as never[])),
});
