import { INT64, structOf, type Type } from '../../../sql/types.ts';
import { literalSql, structSql, type Datum } from '../../../sql/values/datum.ts';

/** An expression translated for DuckDB. Its `sql` needs no parentheses, and has exactly the storage type of `type`. */
export interface Typed {
  sql: string;
  type: Type;
  /** Known without running a query. */
  value?: Datum;
  /** Written as a literal or passed as a parameter, so it coerces more freely. */
  literal?: boolean;
  /** A bare NULL, `[]` or ERROR(), which takes whatever type its place needs. */
  untyped?: boolean;
  /** A floating point literal as written, so that it becomes a NUMERIC exactly. */
  digits?: string;
  /** The fields or elements from which a constructor made it. */
  parts?: Typed[];
  /** A date part or another bare word, in upper case; `WEEK(MONDAY)` is one word. */
  word?: string;
  /** Of `INTERVAL amount part`. */
  interval?: { amount: Typed; part: string };
  /** Of FLOAT64 arithmetic: its signs and operands, without the check for overflow that `sql` has. */
  formula?: (string | Typed)[];
}

export const constant = (value: Datum, type: Type): Typed => ({ sql: literalSql(value, type), type, value });

/** What a built-in function rendered. DuckDB's integers come in many widths. */
export function asTyped(result: string | Typed, type: Type): Typed {
  return typeof result === 'object' ? result : { sql: `(${result})${type.kind === 'INT64' ? '::BIGINT' : ''}`, type };
}

export const NULL: Typed = { ...constant(null, INT64), literal: true, untyped: true };

export const valuesOf = (parts: Typed[]): Datum[] | undefined =>
  parts.every((part) => part.value !== undefined) ? parts.map((part) => part.value!) : undefined;

export function structFrom(fields: { name: string | undefined; value: Typed }[]): Typed {
  const parts = fields.map((field) => field.value);
  const type = structOf(fields.map(({ name, value }) => ({ name, type: value.type })));
  return { sql: structSql(parts.map((part) => part.sql)), type, parts, value: valuesOf(parts) };
}

export function fieldAt(struct: Typed, index: number): Typed {
  const { type } = (struct.type as Type & { kind: 'STRUCT' }).fields[index]!;
  if (struct.value !== undefined) return constant((struct.value as Datum[] | null)?.[index] ?? null, type);
  return { sql: struct.parts?.[index]?.sql ?? `(${struct.sql}).f${index}`, type };
}

export const isVolatile = (sql: string): boolean => /\b(random|uuid)\(\)/.test(sql);
export const hasSubquery = (sql: string): boolean => sql.includes('SELECT ');

const REPEATABLE_LENGTH = 300;

/** Cheap to evaluate again, and sure to give the same value. */
export const isRepeatable = ({ sql, value }: Typed): boolean =>
  value !== undefined ||
  (sql.length <= REPEATABLE_LENGTH && !isVolatile(sql) && !hasSubquery(sql) && !sql.includes('computed_'));

/** A name that only the same SQL gets, so one lambda may shadow another's variable only with the same value. */
function variableFor(sql: string): string {
  let hash = 0;
  for (let i = 0; i < sql.length; i++) hash = (Math.imul(hash, 31) + sql.charCodeAt(i)) | 0;
  return `"@${sql.length}v${(hash >>> 0).toString(36)}"`;
}

/**
 * Lets `body` mention its arguments many times. Those that are long, random or subqueries are evaluated once, through
 * a lambda, so that nested calls do not multiply the size of the SQL.
 */
export function share<const Args extends Typed[]>(
  args: Args,
  body: (...args: { [K in keyof Args]: Typed }) => string,
  isInline: (arg: Typed, index: number) => boolean = isRepeatable,
): string {
  const bound = args.filter((arg, i) => !isInline(arg, i));
  if (bound.length === 0) return body(...(args as Parameters<typeof body>));
  const packed = structSql(bound.map((arg) => arg.sql));
  const variable = variableFor(packed);
  let count = 0;
  const inner = args.map((arg, i) => (isInline(arg, i) ? arg : { sql: `(${variable}).f${count++}`, type: arg.type }));
  return `list_transform([${packed}], lambda ${variable}: ${body(...(inner as Parameters<typeof body>))})[1]`;
}

/** As `share`, for a value that is costly however short its SQL. */
export const shareOnce = (value: Typed, body: (value: Typed) => string): string => share([value], body, () => false);

export function mapArray(array: Typed, transform: (element: Typed) => string): string {
  const variable = variableFor(array.sql);
  const { element } = array.type as Type & { kind: 'ARRAY' };
  return `list_transform(${array.sql}, lambda ${variable}: ${transform({ sql: variable, type: element })})`;
}
