import type { Type } from '../../../sql/types.ts';
import type { Fragment, SortKey } from '../fragments/fragment.ts';
import { custom, type Implementation } from './definition.ts';

/** A call of an aggregate or window function. */
export interface Aggregation {
  /** Columns or constants, so each may be mentioned any number of times. */
  args: Fragment[];
  returns: Type;
  distinct: boolean;
  nulls: 'IGNORE' | 'RESPECT' | undefined;
  order: SortKey[];
  limit: bigint | undefined;
  having: { extreme: 'MAX' | 'MIN'; value: Fragment } | undefined;
  /** Writes one call of a DuckDB aggregate, with its FILTER and OVER clauses. */
  of: (name: string, args: string, filter?: string) => string;
}

export type Aggregate = Implementation<Aggregation>;

/** Each `{name(...)}` in the template is a call of a DuckDB aggregate, which gets any DISTINCT. */
export function expand(template: string, call: Aggregation): string {
  const withArgs = (text: string): string => text.replace(/\$(\d)/g, (_, i: string) => call.args[Number(i) - 1]!.sql);
  return template.replace(/\{(\w+)\((.*?)\)\}/g, (_, name: string, args: string) =>
    call.of(name, `${call.distinct ? 'DISTINCT ' : ''}${withArgs(args)}`),
  );
}

export const aggregate = (template: string): Aggregate => custom((call) => `(${expand(template, call)})`);
