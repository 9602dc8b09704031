import type { SortKey } from '../bind/scope.ts';
import type { Typed } from '../emit/fragment.ts';
import type { Type } from '../../../sql/types.ts';
import { custom, type Overload } from './definition.ts';

/** A call of an aggregate or window function. */
export interface Aggregation {
  /** Columns or constants, so each may be mentioned any number of times. */
  args: Typed[];
  returns: Type;
  distinct: boolean;
  nulls: 'IGNORE' | 'RESPECT' | undefined;
  order: SortKey[];
  limit: bigint | undefined;
  having: { extreme: 'MAX' | 'MIN'; value: Typed } | undefined;
  /** Completes one call of a DuckDB aggregate with its FILTER and OVER clauses. */
  of: (sql: string, filter?: string) => string;
}

export type Aggregate = Overload<Aggregation>;

/** Each `{name(...)}` in the template is a call of a DuckDB aggregate, which gets any DISTINCT. */
export function expand(template: string, call: Aggregation): string {
  const withArgs = (text: string): string => text.replace(/\$(\d)/g, (_, i: string) => call.args[Number(i) - 1]!.sql);
  return template.replace(/\{(\w+)\((.*?)\)\}/g, (_, name: string, args: string) =>
    call.of(`${name}(${call.distinct ? 'DISTINCT ' : ''}${withArgs(args)})`),
  );
}

export const aggregate = (signature: string, template: string): Aggregate =>
  custom(signature, (call) => `(${expand(template, call)})`);
