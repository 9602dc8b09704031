import { computationOf, compute } from '../emit/computed.ts';
import { shareOnce, type Typed } from '../emit/fragment.ts';
import { fail, refuse } from '../../../sql/error.ts';
import { arrayOf, contains, INT64, structOf } from '../../../sql/types.ts';
import type { Datum } from '../../../sql/values/datum.ts';

type Weight = number | bigint | null;

interface Tally {
  /** Of the value's first row, from 1. */
  position: bigint;
  total: Weight;
}

const identityOf = (value: Datum): unknown =>
  typeof value === 'object' && value
    ? JSON.stringify(value, (_, part: unknown) => (/bigint|number/.test(typeof part) ? String(part as number) : part))
    : value;

function rank(pairs: [Datum, Weight][], count: bigint): Tally[] {
  const tallies = new Map<unknown, Tally>();
  for (const [i, [value, weight]] of pairs.entries()) {
    if (weight !== null && !(weight >= 0)) fail('A weight cannot be negative or NaN');
    const identity = identityOf(value);
    const tally = tallies.get(identity);
    if (!tally) tallies.set(identity, { position: BigInt(i + 1), total: weight });
    else if (weight !== null)
      tally.total = tally.total === null ? weight : (tally.total as number) + (weight as number);
  }
  const isHeavier = (a: Tally, b: Tally): number => Number((a.total ?? -1) > (b.total ?? -1));
  return [...tallies.values()].sort((a, b) => isHeavier(b, a) - isHeavier(a, b)).slice(0, Number(count));
}

const POSITIONS = computationOf((pairs: [Datum, Weight][], count: bigint) =>
  rank(pairs, count).map(({ position }) => position),
);
const TOTALS = computationOf((pairs: [Datum, Weight][], count: bigint) => rank(pairs, count).map(({ total }) => total));

/** APPROX_TOP_COUNT and APPROX_TOP_SUM, exactly. `of` completes a call of a DuckDB aggregate. */
export function topValues(
  [value, weight, count]: [Typed, Typed, Typed],
  field: string,
  of: (sql: string) => string,
): Typed {
  if (typeof count.value !== 'bigint' || count.value < 1n)
    fail('The number of top elements must be a positive literal');
  if (contains(value.type, 'INTERVAL')) refuse('Ranking INTERVAL values');
  const type = arrayOf(
    structOf([
      { name: 'value', type: value.type },
      { name: field, type: weight.type },
    ]),
  );
  const pick = (pairs: Typed): string => {
    const lists = [
      compute(POSITIONS, [pairs, count], arrayOf(INT64)),
      compute(TOTALS, [pairs, count], arrayOf(weight.type)),
    ];
    const winners = `list_zip(${lists.map(({ sql }) => sql).join(', ')})`;
    return `CASE WHEN ${pairs.sql} IS NOT NULL THEN list_transform(${winners}, lambda w: {f0: ${pairs.sql}[w[1]].f0, f1: w[2]}) END`;
  };
  return { sql: shareOnce({ sql: of(`list({f0: ${value.sql}, f1: ${weight.sql}})`), type }, pick), type };
}
