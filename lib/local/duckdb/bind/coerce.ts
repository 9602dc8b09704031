import { fail } from '../../../sql/error.ts';
import { arrayOf, isDecimal, sameType, structOf, typeName, type ScalarKind, type Type } from '../../../sql/types.ts';
import { convert } from '../../../sql/values/convert.ts';
import { cast } from '../emit/cast.ts';
import { fieldAt, type Typed } from '../emit/fragment.ts';

const WIDER: Partial<Record<Type['kind'], ScalarKind[]>> = {
  INT64: ['NUMERIC', 'BIGNUMERIC', 'FLOAT64'],
  NUMERIC: ['BIGNUMERIC', 'FLOAT64'],
  BIGNUMERIC: ['FLOAT64'],
  DATE: ['DATETIME'],
};
const TEMPORAL = new Set(['DATE', 'TIME', 'DATETIME', 'TIMESTAMP']);

const partAt = (struct: Typed, i: number): Typed => struct.parts?.[i] ?? fieldAt(struct, i);

/** Infinite where GoogleSQL does not coerce. Changing a literal costs less than changing anything else. */
export function coercionCost(value: Typed, to: Type): number {
  const from = value.type;
  if (sameType(from, to)) return 0;
  if (value.untyped && (from.kind !== 'ARRAY' || to.kind === 'ARRAY')) return 1;
  if (from.kind === 'STRUCT') {
    if (to.kind !== 'STRUCT' || to.fields.length !== from.fields.length) return Infinity;
    return to.fields.reduce((sum, field, i) => sum + coercionCost(partAt(value, i), field.type), 0);
  }
  if (from.kind === 'ARRAY') {
    if (to.kind !== 'ARRAY' || !value.literal || !value.parts) return Infinity;
    return value.parts.reduce((most, part) => Math.max(most, coercionCost(part, to.element)), 1);
  }
  const distance = WIDER[from.kind]?.indexOf(to.kind as ScalarKind) ?? -1;
  if (distance >= 0) return (value.literal ? 2 : 100) + distance;
  if (!value.literal) return Infinity;
  return (from.kind === 'STRING' && TEMPORAL.has(to.kind)) || (value.digits && isDecimal(to)) ? 2 : Infinity;
}

export function coerce(value: Typed, to: Type, what = 'Value'): Typed {
  if (coercionCost(value, to) === Infinity)
    fail(`${what} has type ${typeName(value.type)}, but ${typeName(to)} is required`);
  // BigQuery rejects a bad literal before it runs anything, even in a branch that is never taken.
  if (value.literal && value.type.kind === 'STRING') convert(value.value!, 'STRING', to.kind as ScalarKind);
  return cast(value, to);
}

export function supertype(values: Typed[]): Type | undefined {
  const typed = values.filter((value) => !value.untyped);
  const first = typed[0] ?? values.find((value) => value.type.kind === 'ARRAY') ?? values[0];
  if (!first) return undefined;
  const fits = (type: Type): boolean => values.every((value) => coercionCost(value, type) < Infinity);
  if (values.every((value) => sameType(value.type, first.type))) return first.type;
  if (first.type.kind === 'STRUCT') {
    const { fields } = first.type;
    if (!typed.every(({ type }) => type.kind === 'STRUCT' && type.fields.length === fields.length)) return undefined;
    const types = fields.map((_, i) => supertype(typed.map((value) => partAt(value, i))));
    const type = types.every(Boolean) && structOf(fields.map(({ name }, i) => ({ name, type: types[i]! })));
    return type && fits(type) ? type : undefined;
  }
  const kinds = new Map(
    [...typed.filter((value) => !value.literal), ...typed, first].map(({ type }) => [typeName(type), type]),
  );
  const found = [...kinds.values()].find(fits);
  if (found || first.type.kind !== 'ARRAY' || !typed.every((value) => value.literal && value.parts)) return found;
  const element = supertype(typed.flatMap((value) => value.parts!));
  return element && fits(arrayOf(element)) ? arrayOf(element) : undefined;
}

export function unify(values: Typed[], what: string): Typed[] {
  const type = supertype(values);
  if (!type)
    fail(`${what} have incompatible types: ${[...new Set(values.map((value) => typeName(value.type)))].join(', ')}`);
  return values.map((value) => coerce(value, type));
}
